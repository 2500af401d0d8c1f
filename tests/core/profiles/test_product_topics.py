"""The product names are invented, and their aspects are model-labeled."""

import pandas as pd
import pytest

from core.profiles.labeling import label_lines

BEAUTY_NAMES = [
    f"{scent} {noun}" for scent in ("Neroli", "Fig", "Aloe", "Birch") for noun in ("serum", "lipstick", "cleanser")
]
GIFT_NAMES = [f"{design} {noun}" for design in "ABCDEFGHIJKL" for noun in ("vase", "lantern", "mug", "jigsaw")]
OFFICE_NAMES = ["Desk stapler", "Manila envelope", "Gel pen", "Laser printer"]
GROCERY_NAMES = ["Cheddar cheese", "Whole milk", "Rye bread"]


def get_aspect(name, shop_names):
    lines = pd.DataFrame({"name": [name, *shop_names], "spend": 1.0})
    aspect = label_lines(lines, merchant_names=False)["aspect"].iloc[0]
    return None if pd.isna(aspect) else aspect


@pytest.mark.parametrize(
    ("name", "shop_names", "aspect"),
    [
        ("Sage toner - 100 ml", BEAUTY_NAMES, "Fashion"),
        ("Cyan toner", OFFICE_NAMES, "Work"),
        ("Hemp shampoo", BEAUTY_NAMES, "Daily"),
        ("Midnight ritual trio", BEAUTY_NAMES, "Fashion"),
        ("Midnight ritual trio", GIFT_NAMES, None),
        ("Brass garden thermometer", [], "Home"),
        ("Owl thermometer", GIFT_NAMES, "Home"),
        ("Ear thermometer", GROCERY_NAMES, "Health"),
        ("Insulin holder", GIFT_NAMES, "Health"),
        ("Pregnancy journal", OFFICE_NAMES, "Health"),
        ("Grand hotel tin sign", GIFT_NAMES, "Home"),
        ("Egg cup pineapple", GIFT_NAMES, "Home"),
        ("Cup noodles", GROCERY_NAMES, "Daily"),
        ("Seaside cafe keepsake", GIFT_NAMES, None),
        ("Massage 60 minutes", ["Haircut", "Manicure"], "Service"),
    ],
)
def test_shop_context_selects_word_sense(name, shop_names, aspect):
    assert get_aspect(name, shop_names) == aspect
