"""A long chat, and one on a terminal."""

import os
import re
import signal
import termios
import time

import pytest
import tiny_chat
from program import lamina, needs, refused
from running import PATIENCE, on_terminal

SHORT = ("--max-tokens", 6, "--precision", "exact")


@pytest.fixture
def model(tmp_path):
    return tiny_chat.write(tmp_path)


def tokens_of(*turns):
    return len(tiny_chat.prompt_ids(*turns))


def prompt_tokens(screen):
    """Of the next answer."""
    return int(screen.until(" prompt tokens").split()[-1])


def test_a_full_chat_drops_its_oldest_turns(model):
    questions = [f"question {at:02}" for at in range(20)]
    done = lamina("run", model, "--system", "Be brief", "--context", 300, *SHORT, stdin="\n".join(questions))
    answers, counts = done.out.splitlines(), [int(count) for count in re.findall(r"(\d+) prompt tokens", done.err)]
    assert [len(answer) for answer in answers] == [6] * 20 and "cut" not in done.err
    at = next(at for at in range(1, 20) if counts[at] < counts[at - 1])
    assert counts[at - 1] + 38 + 6 > 300 and counts[at] <= 150  # A turn has 38 tokens.
    assert f"oldest {at - 2} turns are dropped" in done.err
    kept = lamina("run", model, "--system", "Be brief", *SHORT, stdin="\n".join(questions[:at])).out.splitlines()
    assert kept == answers[:at]
    turns = [("user", questions[at - 2]), ("assistant", answers[at - 2])]
    turns += [("user", questions[at - 1]), ("assistant", answers[at - 1])]
    assert counts[at] == tokens_of(("system", "Be brief"), *turns, ("user", questions[at]))


def test_a_line_that_can_never_fit_is_refused(model):
    refused("run", model, "--context", 100, *SHORT, stdin="hi\n" + "x" * 100, naming=["119 tokens", "--context"])
    with on_terminal("run", model, "--context", 100, *SHORT) as screen:
        screen.type("hi\n" + "x" * 100 + "\nagain\n\x04")
        assert prompt_tokens(screen) == tokens_of(("user", "hi"))
        assert "dropped" not in screen.until("raise --context")
        assert prompt_tokens(screen) == tokens_of(("user", "hi"), ("assistant", "x" * 6), ("user", "again"))
        screen.process.kill()


def test_ctrl_c_stops_an_answer_and_keeps_the_chat(model):
    with on_terminal("run", model, "--context", 1 << 20) as screen:
        first_modes = termios.ICANON | termios.ECHO
        tokens = tokens_of(("user", "one"))
        screen.until("> ")
        screen.type("one\n")
        for line in ("two", ""):
            screen.until("\n")
            screen.until("a")  # Every letter comes in time.
            screen.type("\x03")
            assert prompt_tokens(screen) == tokens
            tokens += int(screen.until(" new tokens").split()[-1])
            tokens += tokens_of(("assistant", ""), ("user", line)) - tokens_of()
            screen.until("the answer was stopped")
            screen.until("> ")
            screen.type(line + "\n" if line else "\x04")
        screen.until()
        assert screen.modes() & first_modes == first_modes
    assert screen.process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_at_the_prompt_leaves_the_terminal_as_it_was(model, number):
    with on_terminal("run", model, *SHORT) as screen:
        screen.until_prompt()
        screen.process.send_signal(number)
        if number == signal.SIGINT:
            assert "Ctrl-C again" in screen.until_prompt()
            screen.process.send_signal(number)
        screen.until()
        assert screen.modes() & termios.ICANON and screen.modes() & termios.ECHO
    assert screen.process.returncode == -number


def test_a_line_can_be_edited_and_recalled(model):
    needs("LAMINA_LIBEDIT")
    with on_terminal("run", model, *SHORT) as screen:
        screen.until("> ")
        screen.type("é\tbX\x7f\x1b[D\x1b[1;5Da\n")
        expected = lamina("run", model, *SHORT, stdin="aé\tb\naé\tb\n").out.splitlines()
        assert screen.until(" prompt tokens").split("\n")[-2] == expected[0]
        screen.until("> ")
        screen.type("\x1b[A\n")
        assert screen.until(" prompt tokens").split("\n")[-2] == expected[1]
        screen.process.kill()


def test_a_long_paste_arrives_whole(model):
    needs("LAMINA_LIBEDIT")
    with on_terminal("run", model, "--context", 20000, *SHORT) as screen:
        screen.until("> ")
        screen.type("a" * 4200 + "\n" + "b" * 4200 + "\n")  # The second line arrives during the first answer.
        turns = [("user", "a" * 4200), ("assistant", "x" * 6), ("user", "b" * 4200)]
        assert prompt_tokens(screen) == tokens_of(*turns[:1])
        assert prompt_tokens(screen) == tokens_of(*turns)
        screen.process.kill()


def test_ctrl_c_on_a_line_only_drops_it(model):
    needs("LAMINA_LIBEDIT")
    with on_terminal("run", model, *SHORT) as screen:
        for typed in ("one", "two"):
            screen.until("> ")
            screen.type(typed)
            screen.until_prompt(typed)
            screen.type("\x03")
        screen.until("> ")
        screen.type("last\n")
        assert prompt_tokens(screen) == tokens_of(("user", "last"))
        screen.process.kill()


def test_editing_goes_on_after_a_suspension(model):
    needs("LAMINA_LIBEDIT")
    with on_terminal("run", model, *SHORT) as screen:
        screen.until_prompt()
        screen.process.send_signal(signal.SIGTSTP)
        os.waitid(os.P_PID, screen.process.pid, os.WSTOPPED)
        assert screen.modes() & termios.ICANON
        screen.process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + PATIENCE
        while screen.modes() & termios.ICANON:
            assert time.monotonic() < deadline
        screen.type("ac\x1b[Db\n")
        assert prompt_tokens(screen) == tokens_of(("user", "abc"))
        screen.process.kill()


def test_a_line_that_the_terminal_has_cut_is_refused(model):
    with on_terminal("run", model, *SHORT, term="emacs") as screen:
        screen.until("> ")
        screen.type("a" * 5000 + "\nshort\n")
        screen.until("cuts a line at 4095 bytes")
        assert prompt_tokens(screen) == tokens_of(("user", "short"))
        screen.process.kill()
    with on_terminal("run", model, "--raw", *SHORT) as screen:
        screen.type("a" * 5000 + "\n\x04")
        assert "cuts a line at 4095 bytes" in screen.until()
    assert screen.process.returncode == 1
