import pytest

from tests import references


@pytest.mark.parametrize("name", references.FILES)
def test_the_file_says_what_the_code_does(name):
    saved = (references.ROOT / name).read_text("utf-8")
    assert saved == references.current(name), "Run `python -m tests.references`."
