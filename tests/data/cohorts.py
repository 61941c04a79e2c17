"""A true cohort of synthetic images, written out in one of the many ways that people use."""

import csv
import os
import random
from dataclasses import dataclass, field
from pathlib import Path

import openpyxl

from pcsearch import Data

MOST_IMAGES = 64
CLASSES = [("normal", "cancer"), ("benign", "malignant"), ("Normal", "Tumor"), ("LUAD", "LUSC")]
SITES = [("siteA", "siteB", "siteC"), ("Hospital 1", "Hospital 2", "Hospital 3")]
# A patient's id, and other spellings of it that a sheet or a second table may have.
ID_STYLES = [
    ("P{n:03}", "p{n:03}", "P{n}", "P-{n:03}", "{n}"),
    ("patient_{n}", "Patient {n}", "{n}", "P{n:02}"),
    ("{n:03}", "{n}", "{n}.0"),
    ("H23-{n:04}", "h23-{n:04}", "H23/{n}"),
    ("4410{n:02}", "4410{n:02}.0"),
    ("24.{n}",),
    ("TCGA-A{site}-{n:04}", "tcga-a{site}-{n:04}"),
]
HEADINGS = {
    "image": ["image", "File Name", "path", "photo"],
    "label": ["label", "Diagnosis", "CLASS"],
    "patient": ["patient", "Patient ID", "MRN", "case_id", "subject", "Case No"],
    "slide": ["slide", "slide_id", "WSI"],
    "site": ["site", "Hospital", "centre", "Institution"],
}
UNUSUAL_HEADINGS = ["Kennung", "Histology No", "código"]


@dataclass(frozen=True)
class Image:
    """`person` is the truth. `number` is what the person's id is made from."""

    pixels: int
    person: int
    number: int
    site: int
    slide: int
    field: int
    label: str


@dataclass
class Truth:
    images: list[Image]
    style: tuple[str, ...]
    slide_style: str
    sites: tuple[str, ...]
    restarts: bool  # each site numbers its patients from 1

    @property
    def is_tcga(self):
        return self.style[0].startswith("TCGA")

    def patient(self, image, spelling=0):
        return self.style[spelling].format(n=image.number, site=image.site)

    def slide(self, image):
        return self.slide_style.format(
            patient=self.patient(image),
            letter="AB"[image.slide],
            k=image.slide + 1,
            serial=500 + 2 * image.person + image.slide,
        )


@dataclass
class Written:
    """`readable` says that the files settle the labels and the patients, for a careful person."""

    kind: str
    data: Data
    files: dict[str, Image]
    readable: bool = True
    unlabelled: set[int] = field(default_factory=set)  # people whom the sheet lacks


def draw_truth(rng: random.Random) -> Truth:
    style, sites, classes = rng.choice(ID_STYLES), rng.choice([1, 1, 2, 3]), rng.choice(CLASSES)
    is_tcga = style[0].startswith("TCGA")
    restarts = sites > 1 and not is_tcga and rng.random() < 0.4
    people, images = rng.randint(12, 16), []
    labels = rng.sample([classes[person % 2] for person in range(people)], people)
    for person in range(people):
        number = 1 + (person // sites if restarts else person)
        for slide in range(rng.choice([1, 2]) if person else 2):
            for position in range(rng.choice([1, 2])):
                where = (person, number, person % sites, slide, position)
                images.append(Image(len(images), *where, labels[person]))
    slide_style = rng.choice(["{patient}_{letter}1", "S{serial}", "{patient}-{k}"])
    if is_tcga:
        slide_style = "{patient}-01Z-00-DX{k}"
    return Truth(images, style, slide_style, rng.choice(SITES)[:sites], restarts)


def write(truth: Truth, images, folder: Path, pool: Path, rng: random.Random) -> Written:
    """Some of the truth's images, as links to the files `0.png`, `1.png` and so on in `pool`."""
    layout = rng.choice([_table, _table, _folders, _sheet, _sheet, _slide_sheets])
    (folder / "data").mkdir(parents=True)
    written = layout(truth, images, folder, rng)
    for name, image in written.files.items():
        (file := folder / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(pool / f"{image.pixels}.png", file)
    return written


def _table(truth, images, folder, rng):
    """A row for each image."""
    files = {f"{rng.choice(['', 'img/'])}f{image.pixels}x.png": image for image in images}
    spelling, ids = rng.randrange(len(truth.style)), rng.choice(["both", "patient"] * 3 + ["slide"])
    columns = {"image": list(files), "label": [image.label for image in images]}
    if ids != "slide":
        columns["patient"] = [truth.patient(image, spelling) for image in images]
    if ids != "patient":
        columns["slide"] = list(map(truth.slide, images))
    if truth.restarts or (len(truth.sites) > 1 and rng.random() < 0.5):
        columns["site"] = [truth.sites[image.site] for image in images]
    table = _save(folder / "data/labels", _headed(columns, images, rng), rng)
    data = Data(path=rng.choice([table, table.parent]))
    return Written(f"table of {ids} ids", data, files, readable=ids != "slide" or truth.is_tcga)


def _folders(truth, images, folder, rng):
    """No table at all."""
    levels = rng.sample(["{label}", "{patient}"], 2)
    if truth.restarts or (len(truth.sites) > 1 and rng.random() < 0.5):
        levels.insert(rng.randint(0, levels.index("{patient}")), "{site}")
    if truth.is_tcga and rng.random() < 0.5:
        levels[levels.index("{patient}")] = "{slide}"
    files = _named(truth, images, "/".join([*levels, "{k}.png"]))
    return Written("folders", Data(path=folder / "data"), files)


def _sheet(truth, images, folder, rng):
    """A row for each patient, with the ids in the folders' or the files' names."""
    path = rng.choice(["{patient}/{k}.png", "{patient}_field{k}.png", "{patient}/{slide}/{k}.png"])
    if truth.is_tcga:
        path = rng.choice([path, "{slide}/{k}.png"])
    files = _named(truth, images, "{site}/" + path if truth.restarts else path)
    people = list({image.person: image for image in images}.values())
    lacking = {people.pop(rng.randrange(len(people))).person} if rng.random() < 0.3 else set()
    rng.shuffle(people)
    spelling, has_site = rng.randrange(len(truth.style)), rng.random() < 0.8
    columns = {
        "patient": [truth.patient(image, spelling) for image in people],
        "label": [image.label for image in people],
    }
    if len(truth.sites) > 1 and has_site:
        columns["site"] = [truth.sites[image.site] for image in people]
    sheet = _save(folder / "sheet", _headed(columns, people, rng, unusual=True), rng)
    data = Data(path=folder / "data", clinical=[sheet])
    return Written("sheet of patients", data, files, has_site or not truth.restarts, lacking)


def _slide_sheets(truth, images, folder, rng):
    """A folder for each slide, with CLAM's one sheet or STAMP's two."""
    prefix = "{site}/" if truth.restarts else ""
    files = _named(truth, images, prefix + "{slide}/{k}.png")
    slides = list({(image.person, image.slide): image for image in images}.values())
    ending = rng.choice(["", ".svs", ".h5"])
    columns = {
        "patient": list(map(truth.patient, slides)),
        "slide": [truth.slide(image) + ending for image in slides],
        "label": [image.label for image in slides],
    }
    if truth.restarts:
        columns["site"] = [truth.sites[image.site] for image in slides]
    if truth.restarts or rng.random() < 0.5:
        sheets = [_save(folder / "slides", _headed(columns, slides, rng), rng)]
    else:
        label_of = dict(zip(columns["patient"], columns["label"], strict=True))
        patients = {"PATIENT": list(label_of), "label": list(label_of.values())}
        by_slide = {"PATIENT": columns["patient"], "FILENAME": columns["slide"]}
        sheets = [_save(folder / "clini", patients, rng), _save(folder / "slides", by_slide, rng)]
    data = Data(path=folder / "data", clinical=rng.sample(sheets, len(sheets)))
    return Written("sheet of slides", data, files)


def _named(truth, images, path):
    return {
        path.format(
            label=image.label,
            patient=truth.patient(image),
            slide=truth.slide(image),
            site=truth.sites[image.site],
            k=2 * image.slide + image.field,
        ): image
        for image in images
    }


def _headed(columns, rows, rng, *, unusual=False):
    """Under any usual headings, in any order, among columns that mean nothing."""
    headings = {name: rng.choice(HEADINGS[name]) for name in columns}
    if unusual and rng.random() < 0.3:
        headings["patient"] = rng.choice(UNUSUAL_HEADINGS)
    ages = [rng.randint(30, 85) for _ in range(MOST_IMAGES)]
    others = {
        "Age": [ages[row.person] for row in rows],
        "sex": ["FM"[ages[row.person] % 2] for row in rows],
        "Ki67": [f"{ages[row.person] / 7:.2f}" for row in rows],
        "stage": [("T1", "T2", "[Not Available]")[ages[row.person] % 3] for row in rows],
        rng.choice(["No", "ID", "row"]): list(range(1, len(rows) + 1)),
    }
    every = [(headings[name], cells) for name, cells in columns.items()]
    every += rng.sample(list(others.items()), rng.randint(0, 3))
    return dict(rng.sample(every, len(every)))


def _save(stem, columns, rng):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    rows[:0] = rng.choice([[], [], [["Biopsies, 2024"], []], [[f"#{name}" for name in columns]]])
    if rng.random() < 0.1:
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(stem.with_suffix(".xlsx"))
        return stem.with_suffix(".xlsx")
    encoding = rng.choice(["utf-8", "utf-8-sig"])
    with stem.with_suffix(".csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=rng.choice(",;\t")).writerows(rows)
    return stem.with_suffix(".csv")
