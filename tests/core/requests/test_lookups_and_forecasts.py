"""Functions of one request that look up fitted rows, or feed a forecast back in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import cosine_similarity, linear_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MinMaxScaler

from tests.core.requests.oracle import (
    AMOUNT,
    NUMBERS,
    REGRESSOR,
    TRAIN,
    assert_serves,
    by_name,
)


def test_a_forecast_that_is_fed_back():
    windows = TRAIN[NUMBERS].to_numpy(float)
    scaler = MinMaxScaler().fit(windows.reshape(-1, 1))
    model = LinearRegression().fit(windows / 90, AMOUNT / 9)

    def forecast(history, days=4):
        window = scaler.transform(np.array(history).reshape(-1, 1)).flatten().tolist()
        ahead = []
        for _ in range(days):
            step = model.predict(np.array(window[-3:]).reshape(1, -1))[0]
            window.append(step)
            ahead.append(step)
        return scaler.inverse_transform(np.array(ahead).reshape(-1, 1)).ravel().tolist()

    assert_serves(forecast, lambda row: {"history": [row["debt"], row["income"], row["age"], row["income"] + 1]})


def test_a_forecast_on_a_rolled_array():
    def forecast(history):
        window, ahead = np.array(history, float), []
        for _ in range(3):
            ahead.append(float(REGRESSOR.predict(window[None])[0]))
            window = np.append(window[1:], ahead[-1])
            window = np.roll(window, -1)
            window[-1] = window.mean()
        return {"ahead": ahead, "spread": window.std()}

    assert_serves(forecast, lambda row: {"history": [row[name] for name in NUMBERS]})


def test_films_like_a_title():
    films = pd.DataFrame({"title": [f"Film {k}" for k in range(80)], "year": np.arange(80) + 1940})
    likeness = cosine_similarity(np.random.default_rng(0).normal(size=(80, 5)))
    places = pd.Series(films.index, index=films["title"].str.lower())

    def recommend(title):
        if title.lower() not in places:
            return {"films": []}
        scores = sorted(list(enumerate(likeness[places[title.lower()]])), key=lambda x: x[1], reverse=True)  # noqa: C414
        best = [pair[0] for pair in scores[1:4]]
        return {"films": films["title"].iloc[best].tolist()}

    assert_serves(recommend, lambda row: {"title": f"Film {row['age'] + 20}"})


@pytest.mark.parametrize("measure", [cosine_similarity, linear_kernel])
def test_the_answer_to_the_most_similar_question(measure):
    questions = list(TRAIN.text[:12])
    tfidf = TfidfVectorizer().fit(questions)
    fitted, replies = tfidf.transform(questions), [f"reply {k}" for k in range(12)]

    def reply(question):
        likeness = measure(tfidf.transform([question]), fitted).flatten()
        return {"reply": replies[likeness.argmax()] if likeness.max() > 0.7 else "Pardon?", "likeness": likeness.max()}

    assert_serves(reply, lambda row: {"question": row["text"]})


def test_the_likeness_of_two_texts():
    tfidf = TfidfVectorizer().fit(TRAIN.text)

    def match(resume, job):
        vectors = tfidf.transform([resume, job])
        return float(cosine_similarity(vectors[0:1], vectors[1:2])[0][0])

    assert_serves(match, lambda row: {"resume": row["text"], "job": f"late {row['city']} refund"})


def test_the_nearest_customers():
    finder = NearestNeighbors(n_neighbors=3).fit(TRAIN[NUMBERS].to_numpy())

    def similar(age, income, debt):
        distances, places = finder.kneighbors([[age, income, debt]])
        return {
            "cities": TRAIN["city"].iloc[places[0]].tolist(),
            "mean": distances.mean(),
            "usual": AMOUNT[places[0]].mean(),
        }

    assert_serves(similar, by_name(*NUMBERS))
