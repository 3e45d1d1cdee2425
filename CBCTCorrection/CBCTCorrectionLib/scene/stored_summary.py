"""A measurement's summary in the scene. It is a table node, so that it is saved and the Tables module can show it."""

import json

import slicer
import vtk

from cbct_correction.evaluation.rows import Verdict
from cbct_correction.evaluation.summary import Cell, ImageVerdict, Line, Summary

_SUMMARY = "CBCTCorrection.Summary"
_VERSION_1 = "CBCTCorrection.Results"
_OLD_PASS = "Version 0.2.0 measured this, and let a cut body or unchecked HU pass. Click Measure to judge it again."


def storeSummary(node: slicer.vtkMRMLTableNode, summary: Summary) -> None:
    blanks = [""] * len(summary["columns"])
    verdicts = [f"{one['checks']} ({one['verdict']})" for one in summary["verdicts"]]
    lines = [["Verdict", *verdicts, *blanks[len(verdicts) :], ""]]
    for title, section in summary["sections"].items():
        lines.append([title, *blanks, ""])
        lines += [[f"  {line['label']}", *map(_textOf, line["cells"]), line["tolerance"]] for line in section]
    table = vtk.vtkTable()
    for title, *texts in zip(["Quantity", *summary["columns"], "Tolerance"], *lines, strict=True):
        column = vtk.vtkStringArray()
        column.SetName(title)
        for text in texts:
            column.InsertNextValue(text)
        table.AddColumn(column)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
        node.SetAttribute(_SUMMARY, json.dumps(summary))
        node.SetAttribute(_VERSION_1, None)


def storedSummary(node: slicer.vtkMRMLTableNode | None) -> Summary | None:
    """None until something is measured."""
    if node and (text := node.GetAttribute(_SUMMARY)):
        return json.loads(text)
    return _migrated(*json.loads(text)) if node and (text := node.GetAttribute(_VERSION_1)) else None


def _textOf(cell: Cell) -> str:
    return f"{cell['text']} ({cell['verdict']})" if cell["verdict"] else cell["text"]


def _migrated(table: list[list[str]], notes: list[str]) -> Summary:
    """Scenes of 0.2.0 hold only the table's text: a heading, the verdicts, and sections of indented lines."""
    (_quantity, *columns, _tolerance), overall, *rest = table
    sections: dict[str, list[Line]] = {}
    for label, *texts, tolerance in rest:
        if label.startswith(" "):
            sections[[*sections][-1]].append(Line(label=label[2:], cells=[*map(_parsed, texts)], tolerance=tolerance))
        else:
            sections[label] = []
    verdicts = []
    for name, cell in zip(columns, map(_parsed, filter(None, overall[1:])), strict=False):
        isPass = cell["verdict"] in (Verdict.PASS, None)
        verdict, reasons = (Verdict.NOT_VERIFIED, [_OLD_PASS]) if isPass else (Verdict(str(cell["verdict"])), [])
        verdicts.append(ImageVerdict(name=name, verdict=verdict, checks=cell["text"], reasons=reasons))
    main = (line for title, section in sections.items() if ", in " not in title for line in section)
    means = (line for line in sections.get("ROIs", []) if line["label"].endswith(": mean (HU)"))
    return Summary(
        columns=columns,
        verdicts=verdicts,
        headline=[line for line in main if line["label"].startswith(("MAE (", "SNU of ", "CNR of "))],
        rois=[line | {"label": line["label"].removesuffix(": mean (HU)")} for line in means],
        sections=sections,
        notes=notes,
        calibration=None,
    )


def _parsed(text: str) -> Cell:
    value, _bracket, verdict = text.removesuffix(")").rpartition(" (")
    if verdict in list(Verdict):
        return Cell(text=value, verdict=Verdict(verdict), why="")
    shown, _colon, why = text.partition(": ")
    return Cell(text=shown, verdict=None, why=why)
