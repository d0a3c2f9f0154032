"""Write the check's answer as one page, with samples as the model gets them. It makes no request."""

import base64
import html
import re
from pathlib import Path

from loaderbench.check.report import Finding, Report, describe_timing
from loaderbench.check.sheets import Line, Sheet, SheetImage
from loaderbench.logs import printable

STYLE = Path(__file__).with_name("page.css")
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LEGEND = (
    '<p class="hint"><span class="target">Trained on</span> <span class="context">Read, but not predicted'
    '</span> <span class="padding">Padding</span></p>'
)


def page_of(report: Report, command: str) -> str:
    status = "fault" if report.faults else "note" if report.error else "clean"
    findings = sorted(report.findings, key=lambda finding: finding.severity)
    parts = [
        f'<h1 class="{status}">{_text(report.verdict())}</h1>',
        f'<p class="hint">loaderbench check <code>{_text(command)}</code></p>',
        f"<pre>{_text(report.error)}</pre>" if report.error else "",
        *map(_finding, findings),
        *map(_sheet, report.sheets),
        f"<h2>Speed</h2><pre>{_text(describe_timing(report.timing))}</pre>" if report.loaders else "",
        _unchecked(report),
    ]
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>loaderbench check</title>
<link rel="icon" href="data:,">
<style>{STYLE.read_text()}</style>
<main>{"".join(parts)}</main>
</html>
"""


def _text(text: str) -> str:
    return html.escape(printable(text, keeps_layout=True))


def _sentence(text: str) -> str:
    return re.sub("`([^`]+)`", r"<code>\1</code>", _text(text))


def _finding(finding: Finding) -> str:
    label = "Ignored" if finding.is_ignored else finding.severity.title()
    fix = ("<b>Fix:</b> " if finding.severity == "fault" else "") + _sentence(finding.fix)
    return (
        f'<section class="finding {finding.severity}"><h3>{label}: {finding.kind} '
        f'<span class="hint">in the {finding.role} loader at {_text(finding.made_at)}</span></h3>'
        f"<p>{_sentence(finding.evidence)}</p><p>{fix}</p></section>"
    )


def _sheet(sheet: Sheet) -> str:
    parts = [f"<h2>{sheet.loader.role.title()}</h2>", f'<p class="hint">{_text(str(sheet.loader))}.</p>']
    if sheet.images:
        parts.append(f'<div class="images">{"".join(map(_figure, sheet.images))}</div>')
        parts.append(f'<p class="hint">{_how_drawn(sheet)}</p>')
    if sheet.lines:
        parts += [f"<p>{sheet.loader.tokens}.</p>", LEGEND, *map(_line, sheet.lines)]
    if not (sheet.images or sheet.lines):
        parts.append("<p>Its batches hold no images or tokens that could be shown.</p>")
    return f'<section class="sheet {sheet.loader.role}">{"".join(parts)}</section>'


def _how_drawn(sheet: Sheet) -> str:
    picture = sheet.images[0].picture
    black, white = min(low for low, _ in sheet.levels), max(high for _, high in sheet.levels)
    text = (
        "The first is {} × {} pixels. ".format(*picture.size)
        + f"Black is {black:.3g} and white is {white:.3g}"
    )
    text += "." if sheet.loader.role == "training" else ". The scale and the class names are training's."
    if formats := sorted({image.picture.box_format for image in sheet.images} - {""}):
        text += f" Boxes are read as {_text(' or '.join(formats))}."
    return text + " Point at an image to hide its mask." * any(image.mask_png for image in sheet.images)


def _figure(image: SheetImage) -> str:
    layers = [f'<img alt="A sample" src="{_address(image.png)}">']
    if image.mask_png:
        layers.append(f'<img class="mask" alt="Its mask" src="{_address(image.mask_png)}">')
    for left, top, right, bottom in image.picture.boxes:
        place = f"left:{left:.1%};top:{top:.1%};width:{right - left:.1%};height:{bottom - top:.1%}"
        layers.append(f'<i class="box" style="{place}"></i>')
    return f"<figure><div>{''.join(layers)}</div><figcaption>{_text(image.caption)}</figcaption></figure>"


def _address(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _line(line: Line) -> str:
    spans = (f'<span class="{span.use}">{_text(span.text)}</span>' for span in line.spans)
    return f'<h4>{line.title}</h4><p class="tokens">{"".join(spans)}</p>'


def _unchecked(report: Report) -> str:
    items = [f"{one.what}{f' of {one.role}' if one.role else ''}: {one.why}" for one in report.unchecked]
    return f"<h2>Not checked</h2><ul>{''.join(f'<li>{_sentence(item)}</li>' for item in items)}</ul>" * bool(
        items
    )
