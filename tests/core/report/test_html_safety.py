from core.storage.settings import WORKSPACE_NAME
from tests.support.campaigns import make_sales
from tests.support.report import render_html_report


def test_report_is_self_contained_and_has_no_personal_data(demo_workspace):
    report, customers = render_html_report(demo_workspace), demo_workspace.query("FROM customers")
    assert report.count("<svg") >= 5
    assert not any(text in report for text in ("<script", "src=", "href=", "@example.com", "C00"))
    assert not any(name in report for name in customers["first_name"] + " " + customers["last_name"])


def test_report_escapes_user_text(make_workspace):
    markup = "<img src=x onerror=alert(1)>"
    workspace = make_workspace(transactions=make_sales("abc", item=markup))
    WORKSPACE_NAME.save(workspace, markup)
    report = render_html_report(workspace)
    assert "<img" not in report and report.count("&lt;img") > 2
