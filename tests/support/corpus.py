"""The real OpenAPI documents, which are kept outside the project."""

import csv

from support.needs import need_shared

NAMES = (
    *("stripe", "slack", "discord", "qdrant", "harbor", "netlify", "beacon", "readme-api"),
    *("adyen-transfers", "readme-styles", "museum", "oai-uspto", "oai-tags-3.2"),
)


def manifest(name):
    with need_shared("corpus/MANIFEST.tsv").open() as file:
        return next(row for row in csv.DictReader(file, delimiter="\t") if row["name"] == name)


def entry_of(name):
    return need_shared(f"corpus/{manifest(name)['entry']}")
