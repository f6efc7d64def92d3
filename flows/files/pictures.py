"""A photo or a scan, as a JPEG of a size that a model and a phone can take."""

import io
from collections.abc import Sequence

from PIL import Image, ImageOps

from flows import limits
from flows.files.answers import Drawing, Finding, Reading, Unreadable

LONG_SIDE = 1600


def as_jpeg(image: Image.Image) -> bytes:
    image.convert("RGB").save(out := io.BytesIO(), "JPEG", quality=80)
    return out.getvalue()


class Picture:
    def __init__(self, content: bytes) -> None:
        try:
            self._image = Image.open(io.BytesIO(content), formats=["PNG", "JPEG", "GIF", "WEBP", "TIFF"])
        except Image.DecompressionBombError:
            raise Unreadable("bomb") from None
        self._pages = getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1

    def _page(self, number: int) -> bytes:
        self._image.seek(number - 1)
        if self._image.width * self._image.height > limits.PICTURE_PIXELS:
            raise Unreadable("bomb")
        self._image.draft(None, (LONG_SIDE, LONG_SIDE))
        upright = ImageOps.exif_transpose(self._image)
        if upright.mode.startswith("I;16"):  # Pillow would cut each grey off at 255, which is almost black here.
            upright = upright.convert("I").point(lambda grey: grey / 256)
        upright = upright.convert("RGBA")
        upright.thumbnail((LONG_SIDE, LONG_SIDE))
        return as_jpeg(Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright))

    def read(self) -> Reading:
        pictures = [self._page(number + 1) for number in range(min(self._pages, limits.PAGES_READ))]
        kind = Image.MIME["JPEG" if self._image.format == "MPO" else self._image.format or ""]  # Phones write MPO.
        return Reading(kind, self._pages, pictures=pictures, is_cut=self._pages > limits.PAGES_READ)

    def find(self, wanted: Sequence[object]) -> Finding:
        return Finding([None] * len(wanted), "scan")

    def draw(self, page: int, marked: Sequence[object]) -> Drawing:
        return Drawing(self._page(page))
