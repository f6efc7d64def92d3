"""A PDF: its text, its pages as pictures, and where a value can be seen on them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import pypdfium2
from PIL import Image, ImageChops, ImageDraw
from pypdfium2 import raw

from flows import limits
from flows.files.answers import Drawing, Finding, Reading, Unchecked, Unreadable
from flows.files.kinds import PDF
from flows.files.pictures import LONG_SIDE, as_jpeg
from flows.matching import Span, Text

Box = tuple[int, int, int, int]
_LEAST_INK = 48  # Of 255. Text that changes the page by less cannot be read.
_LEAST_HEIGHT = 8  # In pixels: about three points on an A4 page.
_PLACES_TRIED = 8  # For one value on one page.
_CAPTION_CHARS = 200  # A scanner may stamp this much text on its picture.


class Pdf:
    def __init__(self, content: bytes) -> None:
        try:
            self._pdf = pypdfium2.PdfDocument(content)
        except pypdfium2.PdfiumError as error:
            is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
            raise Unreadable("encrypted" if is_locked else "damaged") from None
        self._pdf.init_forms()
        self._is_cut = len(self._pdf) > limits.PAGES_READ

    def _pages(self) -> Iterator["_Page"]:
        return (_Page(self._pdf, number + 1) for number in range(min(len(self._pdf), limits.PAGES_READ)))

    def read(self) -> Reading:
        texts, pictures = [], []
        for page in self._pages():
            pictures += [as_jpeg(page.picture)] if page.is_a_scan else []
            texts.append(f"[Page {page.number}{', which follows as a picture' * page.is_a_scan}]\n{page.text}")
        for attached in map(self._pdf.get_attachment, range(min(self._pdf.count_attachments(), 5))):
            if attached.get_name().lower().endswith(".xml"):
                with suppress(pypdfium2.PdfiumError):  # The pages are what a reviewer sees.
                    xml = bytes(attached.get_data()[: limits.DOCUMENT_CHARS]).decode("utf-8-sig", errors="replace")
                    texts.append(f"[XML inside the PDF, which a reader does not see]\n{xml}")
        text = "\n".join(texts)
        is_cut = self._is_cut or len(text) > limits.DOCUMENT_CHARS
        return Reading(PDF, len(self._pdf), text[: limits.DOCUMENT_CHARS], pictures, is_cut)

    def find(self, wanted: Sequence[object]) -> Finding:
        found: list[int | None] = [None] * len(wanted)
        unchecked: Unchecked = "partly" if self._is_cut else ""
        for page in self._pages():
            found = [
                at or (page.number if any(page.boxes_of(v)) else None) for at, v in zip(found, wanted, strict=True)
            ]
            unchecked = "scan" if page.is_a_scan else unchecked
            if all(found):
                break
        return Finding(found, unchecked)

    def draw(self, page: int, marked: Sequence[object]) -> Drawing:
        shown = _Page(self._pdf, page)
        pen = ImageDraw.Draw(marker := Image.new("RGB", shown.picture.size, "white"))
        for left, top, right, bottom in (box for value in marked for box in shown.boxes_of(value)):
            pen.rounded_rectangle((left - 7, top - 7, right + 7, bottom + 7), 6, "#ffeb66", "#d97700", 3)
        return Drawing(as_jpeg(ImageChops.multiply(shown.picture, marker)))


class _Page:
    def __init__(self, pdf: Any, number: int) -> None:
        first = pdf[number - 1]  # Form fields and notes become part of the page, and so of its text.
        raw.FPDFPage_Flatten(first, raw.FLAT_NORMALDISPLAY)
        first.close()
        self.number, self._page = number, pdf[number - 1]
        self._chars = self._page.get_textpage()

    @cached_property
    def text(self) -> str:
        """One character for each of PDFium's. A wide gap is a tab, so that two columns do not read as one number."""
        codes = (raw.FPDFText_GetUnicode(self._chars, index) for index in range(self._chars.count_chars()))
        chars = [chr(code) if code == 10 or 31 < code < 0xD800 or 0xDFFF < code < 0xFFFE else " " for code in codes]
        for index in range(1, len(chars) - 1):
            if chars[index] == " " and chars[index - 1].isdigit() and chars[index + 1].isdigit():
                before, after = (self._chars.get_charbox(index + step, loose=True) for step in (-1, 1))
                chars[index] = "\t" if after[0] - before[2] > 1.2 * (before[2] - before[0]) else " "
        return "".join(chars)

    @cached_property
    def _words(self) -> Text:
        return Text(self.text)

    @cached_property
    def is_a_scan(self) -> bool:
        """The invisible text that a scanner lays over its picture does not count."""
        objects = [*self._page.get_objects()]
        texts = [each for each in objects if each.type == raw.FPDF_PAGEOBJ_TEXT]
        hidden = sum(raw.FPDFTextObj_GetTextRenderMode(each) == raw.FPDF_TEXTRENDERMODE_INVISIBLE for each in texts)
        chars = len(self.text.strip()) * (len(texts) - hidden) / max(len(texts), 1)
        bounds = (each.get_bounds() for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE)
        covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
        width, height = self._page.get_size()
        return bool(objects) and (not chars or (chars < _CAPTION_CHARS and covered > width * height / 4))

    def _rendered(self) -> Any:
        return self._page.render(scale=LONG_SIDE / max(self._page.get_size()))

    @cached_property
    def _bitmap(self) -> Any:
        return self._rendered()

    @cached_property
    def picture(self) -> Image.Image:
        image: Image.Image = self._bitmap.to_pil().convert("RGB")
        return image

    def boxes_of(self, value: object) -> Iterator[Box]:
        """Where a reader can see the value."""
        for span in islice(self._words.places_of(value), _PLACES_TRIED):
            if boxes := self._inked(span):
                left, top, right, bottom = zip(*boxes, strict=True)
                yield min(left), min(top), max(right), max(bottom)

    def _inked(self, span: Span) -> list[Box]:
        """The box of each character, if the page looks different without each one.

        That rules out text that is white, invisible, covered, clipped or off the page.
        """
        indexes = [index for index in range(*span) if not self.text[index].isspace()]
        boxes, before = [*map(self._box, indexes)], self.picture
        objects = [raw.FPDFText_GetTextObject(self._chars, index) for index in indexes]
        lines = (self._box(index, loose=True) for index in indexes)  # As high as the font, also for a full stop.
        if not all(objects) or min(max(b[3] - b[1], b[2] - b[0]) for b in lines) < _LEAST_HEIGHT:
            return []
        for each in objects:
            raw.FPDFPageObj_SetIsActive(each, False)
        ink = ImageChops.difference(before, self._rendered().to_pil().convert("RGB")).convert("L")
        for each in objects:
            raw.FPDFPageObj_SetIsActive(each, True)
        return boxes if all(any(ink.crop(box).histogram()[_LEAST_INK:]) for box in boxes) else []

    def _box(self, index: int, loose: bool = False) -> Box:
        left, bottom, right, top = self._chars.get_charbox(index, loose=loose)
        to_pixels = self._bitmap.get_posconv(self._page).to_bitmap
        xs, ys = zip(to_pixels(left, top), to_pixels(right, bottom), strict=True)
        return min(xs), min(ys), max(xs) + 1, max(ys) + 1
