"""The demo's repository, its bug, and a script that fixes it on the second try."""

from podium.scripted import Say, Scene, Use, shell

FILES = {
    "README.md": "# bills\n\nSplits a bill between people. Run the tests with `python3 -m unittest`.\n",
    "bills.py": '''def split(cents, people):
    """Each person's share of a bill, in cents."""
    share = cents // people
    return [share] * people
''',
    "test_bills.py": """import unittest

from bills import split


class SplitTest(unittest.TestCase):
    def test_an_even_bill(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_no_cent_is_lost(self):
        self.assertEqual(sum(split(1001, 3)), 1001)

    def test_shares_differ_by_a_cent_at_most(self):
        shares = split(1001, 3)
        self.assertLessEqual(max(shares) - min(shares), 1)
""",
}
ISSUE_TITLE = "Splitting a bill loses cents"
ISSUE_BODY = "`split(1001, 3)` gives three shares of 333, so two cents go missing."

_BUG = "    share = cents // people\n    return [share] * people"
_HASTY = "    share, extra = divmod(cents, people)\n    return [share + extra] + [share] * (people - 1)"
_RIGHT = "    share, extra = divmod(cents, people)\n    return [share + 1] * extra + [share] * (people - extra)"
_FILE = "/workspace/bills.py"

SCENES = [
    # The cue is the failing test's name, so this plays only if the gate's output reached the model.
    Scene(
        "test_shares_differ_by_a_cent_at_most",
        [
            Use("Read", {"file_path": _FILE}),
            Use("Edit", {"file_path": _FILE, "old_string": _HASTY, "new_string": _RIGHT}),
            shell("python3 -m unittest"),
            Say("The leftover cents now go to different people, one each, so no cent is lost and shares stay fair."),
        ],
    ),
    Scene(
        "two cents go missing",
        [
            Use("Read", {"file_path": _FILE}),
            Use("Edit", {"file_path": _FILE, "old_string": _BUG, "new_string": _HASTY}),
            Say("The first person now pays the leftover cents."),
        ],
    ),
]
