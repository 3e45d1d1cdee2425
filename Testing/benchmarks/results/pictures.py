"""A sheet of axial slices: a row for each scan, and a column for each method."""

from matplotlib.figure import Figure

from cbct_correction.image.grid import bounding_box

WINDOW_HU = (-400, 300)
_TILE_INCHES = 1.4


def save_sheet(path, titles, rows):
    """`rows` maps a label to its slices, in the order of `titles`. All are cropped to the body in the last."""
    figure = Figure((len(titles) * _TILE_INCHES + 0.3, len(rows) * _TILE_INCHES + 0.3), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.01, h_pad=0.01, wspace=0, hspace=0)
    sheet = figure.subplots(len(rows), len(titles), squeeze=False)
    for tiles, (label, planes) in zip(sheet, rows.items(), strict=True):
        tiles[0].set_ylabel(label, fontsize=8)
        body = bounding_box(planes[-1][None] > -200, 4)[1:]
        for tile, plane in zip(tiles, planes, strict=True):
            tile.imshow(plane[body], "gray", vmin=WINDOW_HU[0], vmax=WINDOW_HU[1], interpolation="hanning")
            tile.set(xticks=[], yticks=[], facecolor="black", adjustable="datalim")
    for tile, title in zip(sheet[0], titles, strict=True):
        tile.set_title(title.strip("`"), fontsize=9)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110, pil_kwargs={"quality": 85})
