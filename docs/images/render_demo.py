"""Run the demo, and save its output as demo.svg beside this file."""

from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme

from passavant.demo import run

# Rich's own template fetches a font from elsewhere.
TEMPLATE = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>The output of passavant demo</title>
<style>
text {{ font-family: Menlo, "DejaVu Sans Mono", Consolas, monospace; font-size: {char_height}px; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}{matrix}</g>
</svg>
"""
BACKGROUND, FOREGROUND = (22, 27, 34), (230, 237, 243)
RED, GREEN, YELLOW = (255, 123, 114), (86, 211, 100), (227, 179, 65)
BLUE, MAGENTA, CYAN = (121, 192, 255), (210, 168, 255), (86, 212, 221)
THEME = TerminalTheme(
    BACKGROUND, FOREGROUND, [BACKGROUND, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN, FOREGROUND]
)

console = Console(record=True, width=110)
run(console)
svg = console.export_svg(title="passavant demo", theme=THEME, code_format=TEMPLATE, unique_id="t")
Path(__file__).with_name("demo.svg").write_text(svg, "utf-8")
