from core.campaigns.config import CampaignConfig
from core.campaigns.service import propose_plan


def test_plan_and_profiles_show_no_money(workspace_builder, open_page):
    items = ["Coffee mug", "Green tea", "Dog food", "Lipstick", "Football"]
    lines = "".join(
        f"c{index % 30},2025-01-{index % 28 + 1:02},{items[index * index % 7 % 5]}\n" for index in range(120)
    )
    workspace_builder.import_file("Customer,Date,Product\n" + lines, columns={"amount": []})
    workspace = workspace_builder.workspace
    propose_plan(workspace, CampaignConfig(), is_opt_in_confirmed=True)

    campaigns_page = open_page("campaigns", workspace)
    assert not campaigns_page.metric and not campaigns_page.error
    assert list(campaigns_page.dataframe[0].value) == ["campaign", "people", "held_out", "discount"]

    composer_page = open_page("campaigns", workspace, view="Compose")
    assert not composer_page.metric and list(composer_page.dataframe[0].value) == ["campaign", "people"]

    profiles_page = open_page("profiles", workspace)
    captions = " ".join(caption.value for caption in profiles_page.caption)
    assert "of purchase volume" in captions and "of spend" not in captions
