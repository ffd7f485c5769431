import pytest

from tests.support.input_files import get_ids_and_texts, read_comments, read_texts
from toxspans import ToxspansError

WORDPRESS = """
<?xml version="1.0" encoding="UTF-8"?>
<rss xmlns:wp="http://wordpress.org/export/1.2/"><channel><item>
<link>https://example.com/a</link><content:encoded>post</content:encoded>
<wp:comment><wp:comment_id>2</wp:comment_id><wp:comment_author>ann</wp:comment_author>
<wp:comment_date>t</wp:comment_date><wp:comment_parent>1</wp:comment_parent>
<wp:comment_content><![CDATA[<p>hi\x0b</p>]]></wp:comment_content>
<wp:commentmeta><wp:meta_key>k</wp:meta_key></wp:commentmeta></wp:comment>
</item></channel></rss>"""
DISQUS = """<disqus xmlns="http://disqus.com" xmlns:dsq="http://disqus.com/disqus-internals">
<thread dsq:id="9"><link>https://example.com/a</link><message>post</message></thread>
<post dsq:id="2"><id/><message>&lt;p&gt;hi\x0b&lt;/p&gt;</message><createdAt>t</createdAt>
<author><name>ann</name></author><thread dsq:id="9"/><parent dsq:id="1"/></post></disqus>"""


@pytest.mark.parametrize("content", [WORDPRESS, DISQUS], ids=["wordpress", "disqus"])
def test_export_has_comments_with_metadata(tmp_path, content):
    comments = read_comments(tmp_path / "a.xml", content)
    assert get_ids_and_texts(comments) == [("2", "<p>hi\ufffd</p>")]
    expected = {"author": "ann", "time": "t", "parent": "1", "link": "https://example.com/a"}
    assert comments[0].input == expected


@pytest.mark.parametrize(
    "content",
    [
        '<comments><row Id="1" Text="you idiot"/></comments>',
        "<comments><comment>you <b>idiot</b></comment></comments>",
        '<feed><entry><content type="html">you idiot</content></entry></feed>',
        "<data><row><id>1</id><comment>you idiot</comment></row></data>",
    ],
)
def test_other_xml_is_read_by_element_names(tmp_path, content):
    assert read_texts(tmp_path / "a.xml", content) == ["you idiot"]


@pytest.mark.parametrize("definition", ['"text"', 'SYSTEM "other.txt"'])
def test_entity_declaration_is_refused(tmp_path, definition):
    content = f"<!DOCTYPE a [<!ENTITY e {definition}>]><a><comment>&e;</comment></a>"
    with pytest.raises(ToxspansError, match="DTD declares 'e'"):
        read_comments(tmp_path / "a.xml", content)


def test_truncated_export_is_an_error(tmp_path):
    with pytest.raises(ToxspansError, match="not valid XML"):
        read_comments(tmp_path / "a.xml", WORDPRESS[:-10])
