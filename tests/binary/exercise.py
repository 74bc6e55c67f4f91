"""Every reader and report on some bytes."""

import json

from scons_accel.arch import Arch
from scons_accel.binary import schema
from scons_accel.binary.compat import judge
from scons_accel.binary.contents import contents
from scons_accel.binary.cuobjdump.dump import Dump, DumpOptions
from scons_accel.binary.cuobjdump.names import Folder
from scons_accel.binary.diff import compare
from scons_accel.binary.libraries import linkage
from scons_accel.binary.reader import Binary
from scons_accel.binary.report import write_diff, write_report, write_verdict
from scons_accel.binary.selection import Selection
from scons_accel.binary.span import Span, decode
from scons_accel.binary.table import Page
from scons_accel.errors import AccelError


def exercise(data):
    """The only error is AccelError, and no text holds a control code."""
    page, texts = Page(), []
    try:
        binary, everything = Binary(Span(data, "input")), Selection()
        libraries = linkage(binary, {})
        write_report(page, binary, libraries, everything)
        write_verdict(page, binary, judge(binary, Arch(90), 550))
        write_diff(page, binary, binary, compare([], everything.kernels(binary)))
        texts.append(json.dumps(schema.file_data(binary, libraries, everything)))
        dump = DumpOptions(all_sections=True, hidden=True, ptx=True, resources=True, symbols=True)
        for request in dump, dump._replace(list_elf=True, list_ptx=True):
            texts += map(decode, Dump(binary, request, Folder("unused")))
        for part in binary.parts:
            if part.host:
                contents(part.host)
    except AccelError as error:
        texts.append(str(error))
    text = "".join([str(page), *texts])
    assert text.replace("\n", "").replace("\t", "").isprintable()
