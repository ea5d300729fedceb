"""The test sets of WMT and IWSLT, and subtitles."""

import gzip

import pytest

from lingo_dm import Corpus, LingoError, LingoWarning, load_data

EN = {"a": ["One.", "Two."], "b": ["Three."]}
DE = {"a": ["Eins.", "Zwei."], "b": ["Drei."]}
ROWS = [("One.", "Eins.", "a"), ("Two.", "Zwei.", "a"), ("Three.", "Drei.", "b")]


def segs(texts):
    return "".join(f'<seg id="{n}">{text}</seg>\n' for n, text in enumerate(texts, 1))


def docs(documents, system="ref"):
    return "".join(
        f'<DOC sysid="{system}" docid="{name}" origlang=en>\n<p>\n{segs(texts)}</p>\n</DOC>\n'
        for name, texts in documents.items()
    )


def sgm(documents):
    return f'<refset setid="demo">\n{docs(documents)}</refset>\n'


def iwslt(documents):
    return f'<?xml version="1.0"?>\n<mteval>\n{sgm(documents)}</mteval>'.replace("<p>", "<title>R&D</title>")


def tags(documents):
    return "".join(
        f"<url>http://example.org/{name}</url>\n<talkid>{name}</talkid>\n<title>On it</title>\n"
        + "".join(f"{text}\n" for text in texts)
        + "<reviewer></reviewer>\n"
        for name, texts in documents.items()
    )


def rows(path, *languages, **options):
    chunks = Corpus(path, **options).chunks(*languages or ("en", "de"))
    return [row for c in chunks for row in zip(*(x.to_pylist() for x in (c.src, c.tgt, c.doc)), strict=True)]


@pytest.mark.parametrize("spell", [sgm, iwslt, tags])
def test_documents_are_kept_and_paired_by_id(spell, write):
    write("t.en", spell(EN)), write("t.de", spell(dict(reversed(DE.items()))).replace("\n", "\r\n"))
    assert rows("t.{lang}") == ROWS
    assert list(load_data("t.{lang}", "en", "de").columns) == ["src", "tgt"]
    assert load_data("t.{lang}", "en", "de", doc_col="doc").doc.tolist() == ["a", "a", "b"]
    assert load_data("t.{lang}", "en", "de", format="text").src[0].startswith("<")


@pytest.mark.parametrize("spell", [sgm, tags])
@pytest.mark.parametrize("target", [{"a": ["Zwei."], "b": ["Drei."]}, {"b": ["Drei."]}])
def test_a_lost_segment_mispairs_nothing(spell, target, write, pairs):
    write("t.en", spell(EN)), write("t.de", spell(target))
    with pytest.raises(LingoError, match=r"t\.en, line 4: the document 'a' has 2 segment"):
        load_data("t.{lang}", "en", "de")
    for languages, expected in ((("en", "de"), ("Three.", "Drei.")), (("de", "en"), ("Drei.", "Three."))):
        with pytest.warns(LingoWarning, match="malformed"):
            assert pairs("t.{lang}", *languages, on_malformed="skip") == [expected]


def test_segments_are_paired_by_id_and_further_references_counted(write, note):
    swapped = docs(DE).replace(segs(DE["a"]), '<seg id="2">Zwei.</seg><seg id="1">\nEins.\n</seg>')
    write("t.en.sgm.gz", gzip.compress(sgm(EN).encode()))
    write("t.de.sgm.gz", gzip.compress(f"<refset>\n{swapped}{docs(EN, 'second')}</refset>".encode()))
    assert rows("t.{lang}.sgm.gz") == ROWS
    assert "3 segment(s) of further references" in note("t.{lang}.sgm.gz", "en", "de")


def test_text_in_sgml(write, pairs):
    write("t.src", sgm({"a": ["R&D &amp; 1 < 2 &quot;x&#34; &copy=1"]})), write("t.tgt", sgm({"z": ["b"]}))
    assert pairs("t.{lang}") == [('R&D & 1 < 2 "x" &copy=1', "b")]
    write("t.tgt", sgm({"a": ["cut short"]}).partition(" short")[0])
    with pytest.raises(LingoError, match=r"t\.tgt, line 4: <seg> is never closed"):
        load_data("t.{lang}")


def test_text_with_tags_in_it_is_text(write, pairs):
    write("t.src", "<b>Save</b>\n<title>Home</title>\n"), write("t.tgt", "1\n00:01\n")
    assert pairs("t.{lang}") == [("<b>Save</b>", "1"), ("<title>Home</title>", "00:01")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.{lang}.vtt", "anything\n", "subtitles"),
        ("f.srt", "anything\n", "subtitles"),
        ("f.{lang}", "\ufeff1\r\n00:00:01,000 --> 00:00:02,000\r\nHi\r\n", "subtitles"),
        ("f.{lang}.txt", "WEBVTT\n\n00:01.000 --> 00:02.000\nHi\n", "subtitles"),
        ("f.{lang}.sub", "{0}{25}Hi\n", "subtitles"),
        ("f.{lang}.xml", '<?xml version="1.0"?>\n<resources>\n</resources>\n', "XML or HTML"),
        ("f.xml", iwslt(EN), r"test\.\{lang\}\.xml"),
    ],
)
def test_other_markup_is_refused(name, text, message, write):
    write(name.replace("{lang}", "en"), text), write(name.replace("{lang}", "de"), text)
    with pytest.raises(LingoError, match=message):
        load_data(name, "en", "de")


WMT = f"""<dataset id="demo"><collection id="general">
<doc id="a" origlang="en"><src lang="en"><p>{segs(EN["a"])}</p></src>
<hyp system="x" lang="de"><p>{segs(["x", "x"])}</p></hyp>
<ref lang="cs" translator="C"><p>{segs(["c", "c"])}</p></ref>
<ref lang="de" translator="A"><p><seg id="2">Zwei.</seg></p></ref>
<ref lang="de" translator="B"><p>{segs(["b", "b"])}</p></ref></doc>
<doc id="b"><src lang="de"><p>{segs(DE["b"])}</p></src><ref lang="en"><p>{segs(EN["b"])}</p></ref></doc>
<doc id="c"><src lang="ja"><p>{segs(["j"])}</p></src><ref lang="zh"><p>{segs(["z"])}</p></ref></doc>
</collection></dataset>"""


def test_wmt_xml(write, note):
    assert rows(write("t.xml", WMT)) == [("One.", "", "a"), *ROWS[1:]]
    assert rows("t.xml", "cs", "en") == [("c", "One.", "a"), ("c", "Two.", "a")]
    counted = ("1 further reference", "1 segment(s) with one side", "1 document(s) in other languages")
    assert all(part in note("t.xml", "en", "de") for part in counted)
    for languages in ((), ("en", "fr")):
        with pytest.raises(LingoError, match=r"en to cs, en to de.*src_lang"):
            load_data("t.xml", *languages)
