"""A search's first cell may hold what its steps no longer show, and publishing must cut that too."""

from compatgrid.model.origin import Origin
from compatgrid.model.record import Record
from compatgrid.model.status import Status
from compatgrid.output.public import public


def test_a_published_origin_has_no_path_of_the_host_and_no_signature():
    signed = "dep @ https://example.test/dep.whl?signature=secret"
    origin = Origin(search="bisect", cell="s-0", axes={"lib": "/home/me/lib"}, requirements=(signed,))
    step = Record(id="s-1", scenario="s", axes={"lib": "1.0"}, status=Status.PASS, origin=origin)
    published = public(step).origin
    assert published.axes == {"lib": "…/lib"}
    assert published.requirements == ("dep @ https://example.test/dep.whl",)
