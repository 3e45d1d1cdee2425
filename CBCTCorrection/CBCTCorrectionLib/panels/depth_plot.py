"""A polar plot of the water-equivalent depth. Slicer's own charts cannot keep a circle round."""

import math

import qt
from slicer.i18n import tr as _

_SIZE, _MARGIN = 310, 32


class DepthPlot:
    """Gantry 0 is at the top. A line has a gap where the ray crosses missing tissue."""

    def __init__(self) -> None:
        self.curves: list[list] = []
        self.widget = qt.QLabel()
        self.widget.setAlignment(qt.Qt.AlignCenter)
        self.widget.setToolTip(_("Millimetres of water from the skin to the point, by gantry angle."))
        self.widget.hide()

    def show(self, curves: list[list]) -> None:
        """Each is a name, a colour, and a depth or None for each degree."""
        if curves == self.curves:
            return
        self.curves = curves
        self.widget.setVisible(bool(curves))
        scale = self.widget.devicePixelRatioF()
        picture = qt.QPixmap(round(_SIZE * scale), round(_SIZE * scale))
        picture.setDevicePixelRatio(scale)
        picture.fill(qt.QColor("white"))
        painter = qt.QPainter(picture)
        painter.setRenderHint(qt.QPainter.Antialiasing)
        deepestMm = max((mm or 0 for _name, _colour, depths in curves for mm in depths), default=0)
        ringMm = 10 * max(math.ceil(deepestMm / 40), 1)
        _drawGrid(painter, ringMm)
        for index, (name, colour, depths) in enumerate(curves):
            painter.setPen(qt.QPen(qt.QBrush(qt.QColor(colour)), 1.5))
            painter.drawText(qt.QPointF(4, 14 * (index + 1)), name)
            for degrees, ends in enumerate(zip(depths, [*depths[1:], depths[0]], strict=True)):
                if None not in ends:
                    painter.drawLine(*(_place(degrees + n, mm / (4 * ringMm)) for n, mm in enumerate(ends)))
        painter.end()
        self.widget.setPixmap(picture)


def _place(degrees: float, share: float) -> qt.QPointF:
    radius, angle = share * (_SIZE / 2 - _MARGIN), math.radians(degrees)
    return qt.QPointF(_SIZE / 2 + radius * math.sin(angle), _SIZE / 2 - radius * math.cos(angle))


def _drawGrid(painter: qt.QPainter, ringMm: int) -> None:
    painter.setPen(qt.QColor("#d0d0d0"))
    for ring in range(1, 5):
        painter.drawEllipse(qt.QRectF(_place(45 * 7, ring / 4 * math.sqrt(2)), _place(45 * 3, ring / 4 * math.sqrt(2))))
        painter.drawLine(_place(45 * ring, -1), _place(45 * ring, 1))
    painter.setPen(qt.QColor("#606060"))
    labels = [(f"{degrees}°", _place(degrees, 1.13)) for degrees in range(0, 360, 90)]
    for text, at in [*labels, *((f"{ring * ringMm} mm", _place(145, ring / 4)) for ring in (2, 4))]:
        painter.drawText(qt.QRectF(at.x() - 40, at.y() - 10, 80, 20), qt.Qt.AlignCenter, text)
