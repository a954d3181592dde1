"""Programs that a test talks to while they run, through pipes or a terminal."""

import contextlib
import fcntl
import os
import pty
import select
import subprocess
import termios
import threading
import time
from pathlib import Path

from program import program

PATIENCE = 600  # Seconds, after which a program counts as hanging.


@contextlib.contextmanager
def start(*args, **options):
    """The program with pipes for its three streams, unless `options` give others."""
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([str(part) for part in (program(), *args)], **streams | options) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        except BaseException:
            process.kill()
            raise
        finally:
            watchdog.cancel()


def send(process, data):
    process.stdin.write(bytes(data))
    process.stdin.flush()


class Screen:
    """The user's side of a terminal."""

    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.unread, self.untyped = descriptor, process, b"", b""
        os.set_blocking(descriptor, False)

    def type(self, keys):
        """They are sent while the screen is read, as their echo may fill it."""
        self.untyped += keys.encode()

    def until(self, text=None):
        """All that is shown up to `text`, or up to the program's end."""
        deadline = time.monotonic() + PATIENCE
        while text is None or text.encode() not in self.unread:
            assert time.monotonic() < deadline, self.unread[-500:]
            readable, writable, _ = select.select([self.descriptor], [self.descriptor] * bool(self.untyped), [], 0.05)
            if writable:
                self.untyped = self.untyped[os.write(self.descriptor, self.untyped[:1024]) :]
            if readable:
                self.unread += os.read(self.descriptor, 65536)
            elif self.process.poll() is not None and not select.select([self.descriptor], [], [], 0)[0]:
                assert text is None, self.unread[-500:]
                break
        shown, _, self.unread = self.unread.partition(text.encode()) if text else (self.unread, b"", b"")
        return shown.decode().replace("\r\n", "\n")

    def until_prompt(self, text="> "):
        """The same up to a chat's prompt or what was typed at it, once the program waits for a key."""
        shown = self.until(text)
        while Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[0] == "R":
            time.sleep(0.01)
        return shown

    def modes(self):
        return termios.tcgetattr(self.descriptor)[3]


@contextlib.contextmanager
def on_terminal(*args, term="xterm", **options):
    """A Screen of the program, whose controlling terminal it is."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    control = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)}
    try:
        with start(*args, env=os.environ | {"TERM": term, "LC_ALL": "C"}, **control, **streams | options) as process:
            yield Screen(ours, process)
    finally:
        os.close(ours)
        os.close(theirs)


def shown_on_terminal(*args, status=0):
    with on_terminal(*args) as screen:
        shown = screen.until()
    assert screen.process.returncode == status, shown
    return shown
