import pandas as pd

from core.families.tables.contacts import add_family_contacts


def test_contact_is_consenting_adult_with_highest_spend(make_workspace):
    people = pd.DataFrame(
        [
            ("F1", "ann", "mother", 90.0, "no"),
            ("F1", "kit", "child", 50.0, "yes"),
            ("F1", "bob", "father", 20.0, "yes"),
            ("F1", "gus", "uncle", 10.0, "yes"),
            ("F2", "dee", "mother", 30.0, "no"),
        ],
        columns=["family_id", "customer_id", "role", "amount", "marketing_consent"],
    ).assign(date="2025-01-06")
    people = people.assign(first_name=people["customer_id"].str.title(), email=people["customer_id"] + "@example.com")
    workspace = make_workspace(
        transactions=people[["customer_id", "date", "amount"]],
        customers=people[["customer_id", "first_name", "email", "marketing_consent"]],
        families=people[["family_id", "customer_id", "role"]],
    )
    table = add_family_contacts(workspace, pd.DataFrame({"family_id": ["F2", "F1"]})).fillna("")
    assert table.drop(columns="phone").to_numpy().tolist() == [
        ["F2", "Dee", "", "", False, "No marketing consent"],
        ["F1", "Ann; Kit; Bob; Gus", "Bob", "bob@example.com", True, ""],
    ]
