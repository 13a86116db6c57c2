from core.io.escaping import (
    escape_markdown,
    escape_markdown_file,
    escape_spreadsheet_cell,
    sanitize_filename,
)


def test_users_text_stays_text():
    cells = [escape_spreadsheet_cell(text) for text in ("-2", " +x", "\tx", "leaf", "")]
    assert cells == ["'-2", "' +x", "'\tx", "leaf", ""]
    names = [sanitize_filename(text) for text in ("../a/b", "CON", "..", "rosé")]
    assert names == ["_a_b", "_CON", "unnamed", "rosé"]
    assert escape_markdown("![x](y) *a*") == r"\!\[x\]\(y\) \*a\*"


def test_a_markdown_file_keeps_only_the_escapes_that_matter():
    plain = "iBean: apple_fgvc/test, et al. (2018); CC BY-SA 4.0"
    assert escape_markdown_file(plain) == plain
    assert escape_markdown_file(r"![x](y) _a_ <b> \.") == r"\!\[x\](y) \_a\_ \<b\> \\."
