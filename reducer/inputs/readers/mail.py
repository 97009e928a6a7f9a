"""A saved email: the script attached to it, or else the one in its body."""

from __future__ import annotations

import email
import email.policy

from reducer.errors import BadInputError
from reducer.inputs import text
from reducer.inputs.readers import report
from reducer.inputs.request import InputScript, Request


def read(request: Request) -> InputScript:
    path = request.path
    message = email.message_from_bytes(text.document(path), policy=email.policy.default)
    for part in message.walk():
        name, content = part.get_filename(""), part.get_payload(decode=True)
        if name.endswith(".py") and isinstance(content, bytes):
            text.require_small(path, len(content))
            return InputScript(text.as_python(f"{path}, attachment {name}", text.decode(path, content)))
    body = message.get_body(("plain",))
    content = body.get_payload(decode=True) if body else None
    if not isinstance(content, bytes):
        raise BadInputError(f"{path}: this email has no plain text and no .py attachment. Save the script as a file.")
    text.require_small(path, len(content))
    return InputScript(report.script_in(path, text.decode(path, content)))
