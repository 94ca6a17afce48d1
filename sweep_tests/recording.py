"""A driver's answers to the quick sweep, in a zip file.

`index.json` gives the format's version, the driver, and for each form the digest of its operands and the
names of the members that hold its destinations. A member is a column of 64-bit numbers, kept as eight planes
of bytes, lowest first, and named by its digest, so that forms with the same answers share one.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from sweep_tests.driver import Driver
from sweep_tests.formats import Column
from sweep_tests.forms import Form

VERSION = 1


class RecordingError(Exception):
    pass


def _planes(column: Column) -> bytes:
    return column.astype("<u8").view(np.uint8).reshape(-1, 8).T.tobytes()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _operand_digest(sources: list[Column]) -> str:
    return _digest(np.array(sources, "<u8").tobytes())


def write(path: Path, driver: Driver, entries: Iterable[tuple[Form, list[Column], list[Column]]]) -> int:
    """Takes each form with its sources and answers. Gives their number."""
    forms, members = {}, set()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
        for form, sources, answers in entries:
            contents = list(map(_planes, answers))
            names = list(map(_digest, contents))
            forms[str(form)] = [_operand_digest(sources), *names]
            for name, content in zip(names, contents, strict=True):
                if name not in members:
                    archive.writestr(name, content)
                    members.add(name)
        about = {"device": driver.device_name, "driver": driver.version, "made by zluda-py": driver.is_ours}
        archive.writestr("index.json", json.dumps({"version": VERSION, **about, "forms": forms}))
    return len(forms)


class Recording:
    def __init__(self, path: Path) -> None:
        try:
            self._archive = zipfile.ZipFile(path)
            index = json.loads(self._archive.read("index.json"))
        except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise RecordingError(f"{path} is not a recording: {error}") from None
        if index.get("version") != VERSION:
            raise RecordingError(f"{path} is in version {index.get('version')} of the format, not {VERSION}")
        self._forms = index["forms"]
        self.is_from_hardware = not index["made by zluda-py"]
        self.device_name = index["device"]

    def __contains__(self, form: Form) -> bool:
        return str(form) in self._forms

    def answers(self, form: Form, sources: list[Column]) -> list[Column] | None:
        if form not in self:
            return None
        digest, *names = self._forms[str(form)]
        if digest != _operand_digest(sources):
            raise RecordingError(f"{form} was recorded with other operands; record it again")
        planes = (np.frombuffer(self._archive.read(name), np.uint8).reshape(8, -1) for name in names)
        return [plane.T.copy().view("<u8").ravel() for plane in planes]
