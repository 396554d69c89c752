"""Functions of one request that take and give records: dataclasses, pydantic models, dicts and lists."""

import dataclasses
import enum
import math
import typing

import numpy as np
import pandas as pd
import pydantic
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from tests.core.requests.oracle import (
    AMOUNT,
    KINDS,
    NUMBERS,
    REGRESSOR,
    SIGNS,
    TRAIN,
    WORDS,
    assert_serves,
    by_name,
    pick,
    pipeline,
)


class Plan(enum.Enum):
    BASIC, PLUS, TEAM = "basic", "plus", "team"


@dataclasses.dataclass
class Applicant:
    age: int
    income: float
    plan: Plan
    debt: float = 5.0

    def __post_init__(self):
        if self.age < 25:
            raise ValueError("the applicant is too young")


@dataclasses.dataclass
class Decision:
    approved: bool
    limit: float
    reasons: list


def test_dataclasses_in_and_out_with_no_calls():
    def decide(applicant: Applicant) -> Decision:
        reasons = []
        if applicant.debt / applicant.income > 0.4:
            reasons.append("debt")
        if applicant.plan is Plan.BASIC:
            reasons.append("plan")
        limit = REGRESSOR.predict([[applicant.age, applicant.income, applicant.debt]])[0]
        return Decision(not reasons, math.floor(limit * 10) * 100, reasons)

    def answer(function, call):
        return function(Applicant(**call["applicant"] | {"plan": Plan(call["applicant"]["plan"])}))

    conversion = assert_serves(
        decide, lambda row: {"applicant": pick(row, [*NUMBERS, "plan"])}, answer=answer, shown=False
    )
    assert {port.name: port.dtype for port in conversion.report.inputs}["age"] == "int64"


def test_a_list_of_signs_of_any_length():
    places = {sign: place for place, sign in enumerate(SIGNS)}
    ticks = [[sign in signs for sign in SIGNS] for signs in TRAIN.signs]
    model = LogisticRegression().fit(ticks, np.array(KINDS)[np.sum(ticks, axis=1) - 1])

    def predict(signs):
        vector = np.zeros(len(places))
        for sign in signs:
            vector[places[sign]] = 1
        return {"disease": model.predict([vector])[0], "count": len(signs), "seen": [s.upper() for s in signs]}

    assert_serves(predict, by_name("signs"))


def test_a_basket_of_records_of_any_length():
    def score(order):
        total = sum(item["price"] * item["count"] for item in order["items"])
        dearest = max(item["price"] for item in order["items"])
        return float(REGRESSOR.predict([[len(order["items"]), total, dearest]])[0])

    def call(row):
        return {"order": {"items": [{"price": row["debt"] + k, "count": len(x)} for k, x in enumerate(row["signs"])]}}

    assert_serves(score, call)


def test_keys_that_are_left_out_and_values_that_are_none():
    model = make_pipeline(SimpleImputer(), Ridge()).fit(TRAIN[NUMBERS], AMOUNT)

    def predict(data):
        row = {"age": data.get("age", 30), "income": data["income"], "debt": data["debt"]}
        answer = {"amount": model.predict(pd.DataFrame([row]).astype(float))[0]}
        if data.get("city"):
            answer["place"] = data["city"].upper()
        return answer

    def call(row):
        kept = [name for name in ("age", "income", "city") if name == "income" or len(row["text"]) % 3]
        return {"data": pick(row, kept) | {"debt": row["debt"] if row["age"] % 4 else None}}

    assert_serves(predict, call)


class Customer(pydantic.BaseModel):
    age: typing.Annotated[int, pydantic.Field(gt=20, lt=75)]
    income: float = pydantic.Field(gt=0)
    debt: float | None = None
    plan: typing.Literal["basic", "plus", "team"] = "basic"
    city: str = pydantic.Field(min_length=2, pattern="^[A-Za-z ]+$")

    @pydantic.field_validator("city")
    @classmethod
    def tidy(cls, city):
        if city == "Turku":
            raise ValueError("we do not serve that city")
        return city.strip().title()

    @pydantic.computed_field
    @property
    def burden(self) -> float:
        return (self.debt or 0) / self.income

    @pydantic.model_validator(mode="after")
    def solvent(self):
        if self.burden > 1.2:
            raise ValueError("the debt is too high")
        return self


class Verdict(pydantic.BaseModel):
    label: int
    chance: float = pydantic.Field(ge=0, le=1)
    version: str = "1.2"


@pytest.mark.parametrize("shown", [True, False])
def test_a_model_with_constraints_and_validators(shown):
    model = pipeline()

    def predict(customer: Customer) -> Verdict:
        frame = pd.DataFrame([customer.model_dump()]).assign(debt=customer.burden * 20)
        return Verdict(label=model.predict(frame)[0], chance=model.predict_proba(frame)[0][1])

    def call(row):
        return {
            "customer": pick(row, NUMBERS + WORDS) | {"city": row["city"].lower() if row["age"] % 2 else row["city"]}
        }

    assert_serves(predict, call, answer=lambda function, call: function(Customer(**call["customer"])), shown=shown)
