"""Draw a tmux pane as SVG: `tmux capture-pane -p -e | python tools/screenshot.py > docs/terminal.svg`.

It knows truecolor, bold and characters one column wide.
"""

import html
import re
import sys

WIDTH, HEIGHT, MARGIN, INK, PAPER = 8.4, 17, 16, "#dcd8cc", "#17160f"
STYLE = re.compile(r"\x1b\[([0-9;]*)m")


def main() -> None:
    lines = sys.stdin.read().rstrip().split("\n")
    colour, weight, texts = INK, "normal", []
    for row, line in enumerate(lines, 1):
        column = 0
        for index, part in enumerate(STYLE.split(line)):
            if index % 2 == 0:
                places = " ".join(f"{MARGIN + (column + at) * WIDTH:.1f}" for at in range(len(part)))
                if part.strip():
                    attributes = f'x="{places}" y="{MARGIN + row * HEIGHT}" fill="{colour}" font-weight="{weight}"'
                    texts.append(f"<text {attributes}>{html.escape(part)}</text>")
                column += len(part)
            elif part.startswith("38;2;"):
                colour = "#" + bytes(map(int, part.split(";")[2:])).hex()
            else:
                codes = part.split(";")
                colour = INK if {"0", "39"} & set(codes) else colour
                weight = "bold" if "1" in codes else "normal" if "0" in codes else weight
    width = round(max(len(STYLE.sub("", line)) for line in lines) * WIDTH) + 2 * MARGIN
    size = f'width="{width}" height="{(len(lines) + 1) * HEIGHT + 2 * MARGIN}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} xml:space="preserve">')
    print(f'<rect {size} rx="8" fill="{PAPER}"/>', *texts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
