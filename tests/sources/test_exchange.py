"""TMX and XLIFF."""

import pytest

from lingo_dm import Corpus, LingoError, load_data


def tmx(*units, prologue=""):
    variants = (
        "".join(f'<tuv xml:lang="{lang}"><seg>{text}</seg></tuv>' for lang, text in u.items()) for u in units
    )
    body = "".join(f"<tu><note>n</note>{unit}</tu>\n" for unit in variants)
    return f'{prologue}<tmx version="1.4"><header srclang="en-US"/><body>\n{body}</body></tmx>'


DOG = {"de-DE": "Hund", "EN-us": "dog"}


def test_tmx_languages(write, pairs):
    write("a.tmx", tmx(DOG, {"en": "cat"}))
    assert pairs("a.tmx") == pairs("a.tmx", "eng", "de") == [("dog", "Hund"), ("cat", "")]
    assert pairs("a.tmx", "de", "en")[0] == ("Hund", "dog")
    assert next(Corpus("a.tmx").chunks()).line.tolist() == [2, 3]
    with pytest.raises(LingoError, match="de-DE, EN-us"):
        load_data("a.tmx", "en", "fr")


def test_tmx_never_guesses_between_languages_or_regions(write, pairs):
    write("a.tmx", tmx({"en": "bus", "pt-BR": "ônibus", "pt-PT": "autocarro"}))
    assert pairs("a.tmx", "pt_br", "pt-PT") == [("ônibus", "autocarro")]
    for languages in ((), ("en", "pt")):
        with pytest.raises(LingoError, match="pt-BR, pt-PT"):
            load_data("a.tmx", *languages)
    with pytest.raises(LingoError, match="tgt_lang"):
        load_data(write("b.tmx", tmx(DOG, {"en-US": "cat", "fr": "chat"})))


def test_tmx_inline_codes(write, pairs):
    text = '<it pos="end">}</it>a <hi>b<ph>&lt;img <sub>alt</sub>&gt;</ph></hi> <![CDATA[<c>]]><ut>x</ut>'
    assert pairs(write("a.tmx", tmx({"en": text, "de": "d"}))) == [("a b <c>", "d")]
    assert "3 inline code(s) removed" in next(Corpus("a.tmx").chunks()).note


@pytest.mark.parametrize(
    ("encoding", "options"), [("utf-16", {}), ("cp1252", {}), ("shift_jis", {"encoding": "shift_jis"})]
)
def test_the_declared_encoding(encoding, options, write, pairs):
    text = tmx({"en": "§", "de": "°"}, prologue=f'<?xml version="1.0" encoding="{encoding}"?>')
    assert pairs(write("a.tmx", text.encode(encoding)), **options) == [("§", "°")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (tmx({"en": "&a;"}, prologue='<!DOCTYPE tmx [<!ENTITY a "aaaa">]>'), "entity"),
        (tmx({"en": "&a;"}, prologue='<!DOCTYPE tmx [<!ENTITY a SYSTEM "other.txt">]>'), "entity"),
        (tmx({"en": "&nbsp;"}, prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'), "entity"),
        (tmx({"en": "<hi>" * 200 + "</hi>" * 200}), "nested"),
        (tmx({"en": "a" * (3 << 20)}), "1 MiB"),
        (tmx({"e" * (3 << 20): "a"}), "1 MiB"),
        (tmx(DOG)[:-10], "line 3: not well-formed"),
        ("<html/>", "root element"),
        ("", "not well-formed"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, message, write):
    with pytest.raises(LingoError, match=message):
        load_data(write("a.tmx", text), "en", "de")


XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body><group><trans-unit id="1">
<source>A <g id="1">dog</g><x id="2"/><ph id="3">%s</ph></source><seg-source>A dog</seg-source>
<target><mrk mtype="seg">Ein Hund</mrk></target>
<alt-trans><source>A cat</source><target>Katze</target></alt-trans>
</trans-unit></group><trans-unit id="2"><source>Menu</source></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de"
xmlns:mtc="urn:oasis:names:tc:xliff:matches:2.0"><file id="f"><unit id="1">
<mtc:matches><mtc:match ref="#s"><source>A cat</source><target>Katze</target></mtc:match></mtc:matches>
<segment><source>A<cp hex="0020"/><pc id="1">dog</pc><ph id="2"/></source><target>Ein Hund</target></segment>
<ignorable><source> </source></ignorable><segment><source>Menu</source></segment></unit></file></xliff>"""


@pytest.mark.parametrize("text", [XLIFF_1, XLIFF_2], ids=["1.2", "2.0"])
def test_xliff(text, write, pairs):
    write("a.xlf", text)
    assert pairs("a.xlf") == pairs("a.xlf", "en", "de") == [("A dog", "Ein Hund"), ("Menu", "")]
    assert pairs("a.xlf", "de", "en")[0] == ("Ein Hund", "A dog")
    with pytest.raises(LingoError, match="src_lang"):
        load_data("a.xlf", "en", "fr")


def test_real_files(public_data):
    assert len(load_data(public_data / "exchange/pontoon.fo.tmx", "en", "fo")) == 440
    assert len(load_data(public_data / "exchange/focus-ios.de.xliff", "en", "de")) == 258
