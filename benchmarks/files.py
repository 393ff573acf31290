"""Time to read, scan and rewrite each type of file, at a usual size and at ten times that.

Run it from the repository's root: python -m benchmarks.files
"""

import gc
import json
import time
from email.message import EmailMessage

from faker import Faker

from passavant_policies.files import read_file
from passavant_policies.preview import preview_file
from tests.policies.files.samples import archive, deck, pdf, saved, word, workbook

USUAL_ROWS = 1_000
HEADER = ("name", "email", "order", "note")


def as_lines(rows):
    return [f"{name} ({email}) placed order {order}. {note}" for name, email, order, note in rows]


def as_csv(rows):
    return "\n".join(",".join(map(str, row)) for row in [HEADER, *rows]).encode()


def as_html(rows):
    lines = ("<tr>" + "".join(f'<td class="c">{cell}</td>' for cell in row) for row in [HEADER, *rows])
    return f"<table>{''.join(lines)}</table>".encode()


def as_mail(rows):
    message = EmailMessage()
    message.set_content("\n".join(as_lines(rows)), cte="quoted-printable")
    return message.as_bytes()


def as_pdf(rows):
    def draw(canvas):
        for number, line in enumerate(as_lines(rows), 1):
            canvas.drawString(20, 800 - number % 50 * 15, line)
            if number % 50 == 0:
                canvas.showPage()

    return pdf(draw=draw)


def in_fifties(rows):
    return ["\n".join(as_lines(rows[at : at + 50])) for at in range(0, len(rows), 50)]


WRITERS = {
    "txt": lambda rows: "\n".join(as_lines(rows)).encode(),
    "csv": as_csv,
    "json": lambda rows: json.dumps([dict(zip(HEADER, row, strict=True)) for row in rows]).encode(),
    "html": as_html,
    "eml": as_mail,
    "pdf": as_pdf,
    "docx": lambda rows: saved(word(*as_lines(rows))),
    "xlsx": lambda rows: saved(workbook(HEADER, *rows)),
    "pptx": lambda rows: saved(deck(*in_fifties(rows))),
    "zip": lambda rows: archive({f"{number}.txt": text for number, text in enumerate(in_fifties(rows))}),
}


def milliseconds(function, *arguments):
    """CPU time, the best of three."""
    times = []
    for _ in range(3):
        gc.collect()
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times) * 1000


def main():
    gc.disable()  # as in the pool's workers, which collect between jobs
    fake = Faker("en_US")
    fake.seed_instance(1)
    rows = [(fake.name(), fake.email(), 1000 + number, fake.sentence()) for number in range(10 * USUAL_ROWS)]
    print("type      KB   read ms  x10 ratio   judge ms  x10 ratio")
    for kind, write in WRITERS.items():
        usual, large, name = write(rows[:USUAL_ROWS]), write(rows), f"sample.{kind}"
        read, read_large = (milliseconds(read_file, data, "", name) for data in (usual, large))
        judge, judge_large = (milliseconds(preview_file, data, name) for data in (usual, large))
        print(
            f"{kind:5}{len(usual) / 1000:7.0f}{read:10.1f}{read_large / read:11.1f}"
            f"{judge:11.0f}{judge_large / judge:11.1f}"
        )


if __name__ == "__main__":
    main()
