"""What tells a workspace from every other on a shared server, whatever their names."""

import hashlib
import socket
from contextlib import suppress

from lendfolio.files import read_json, write_json
from lendfolio.workspace.folder import Workspace


def identity_of(workspace: Workspace) -> str:
    """A folder that is renamed, or restored in its place, keeps it. A copy gets its own."""
    memo, known = workspace.private / "identity.json", {}
    with suppress(OSError, ValueError):
        known = read_json(memo)
    place = {"path": f"{socket.gethostname()}:{workspace.root}", "inode": workspace.root.stat().st_ino}
    is_same = any(known.get(key) == value for key, value in place.items())
    identity: str = known["id"] if is_same else hashlib.sha256(repr(place).encode()).hexdigest()[:6]
    if known != place | {"id": identity}:
        write_json(place | {"id": identity}, memo)
    return identity
