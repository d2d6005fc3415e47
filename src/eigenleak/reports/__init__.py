"""Self-contained HTML pages, CSV for spreadsheets, and the folders that hold them."""

from eigenleak.reports.folder import replacing_folder
from eigenleak.reports.images import data_uri, png_bytes
from eigenleak.reports.pages import render
from eigenleak.reports.spreadsheet import csv_text, write_csv

__all__ = ["csv_text", "data_uri", "png_bytes", "render", "replacing_folder", "write_csv"]
