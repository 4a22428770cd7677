"""Rotating a log in a simulated sandbox, in the two ways that logrotate has."""


def rename(files, path, rest="", new="", to=None):
    """Appends `rest`, moves the log away and begins a new one with `new`, all at one instant. With
    new=None there is no new log."""
    with files.lock:
        if rest:
            files.append(path, rest)
        files.rename(path, to or f"{path}.1")
        if new is not None:
            files.write(path, new)


def copy_and_truncate(files, path, rest="", new="", to=None):
    with files.lock:
        if rest:
            files.append(path, rest)
        files.write(to or f"{path}.1", files.read(path))
        files.rewrite(path, new)


ROTATIONS = [rename, copy_and_truncate]
