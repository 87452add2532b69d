"""How well the ranking puts groundable queries first, on labels that it was not fitted on.

`python -m benchmarks.ranking --data ../shared/data` prints the word weights, fitted anew.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.probe.examples import Laboratory
from benchmarks.tweet_labels import labelled_tweets
from groundset.filters.options import GateOptions
from groundset.filters.queries.hashtags import worded
from groundset.filters.queries.ranking import groundability, word_clues
from groundset.records import Query

Labelled = list[tuple[Query, bool]]


def ranking_figures(data: Path, laboratory: Laboratory) -> dict[str, float]:
    tweets, cascade = laboratory.tweets(), laboratory.cascade(GateOptions())
    a_scene = {"not_photo": 0, "collage": 0, "lone": 0}
    posts, ranked, by_words = [], [], []
    for sample in labelled_tweets(data):
        in_order = sorted(sample.queries, key=lambda query: query.start)
        queries = [Query(query.text, query.start, query.end) for query in in_order]
        posts.append([bool(query.boxes) for query in in_order])
        ranked.append(
            groundability(queries, laboratory.judge(cascade, tweets[sample.post_id], a_scene).scores)
        )
        by_words.append(groundability(queries, {}))
    mixed = [place for place, answers in enumerate(posts) if any(answers) and not all(answers)]
    held_out, answerable = zip(*_smd4fvg(data, "val"), strict=True)
    figures = {
        "ranking_auc": roc_auc_score(np.concatenate(posts), np.concatenate(ranked)),
        "ranking_auc_by_words": roc_auc_score(np.concatenate(posts), np.concatenate(by_words)),
        "ranking_auc_smd4fvg": roc_auc_score(answerable, groundability(held_out, {})),
        "first_is_groundable": np.mean([posts[place][np.argmax(ranked[place])] for place in mixed]),
        "first_in_reading_order_is_groundable": np.mean([posts[place][0] for place in mixed]),
    }
    return {name: round(float(value), 3) for name, value in figures.items()} | {"mixed_posts": len(mixed)}


def fit_word_weights(labelled: Labelled) -> dict[str, float]:
    columns = DictVectorizer()
    clues = columns.fit_transform(dict.fromkeys(word_clues(query), 1) for query, _ in labelled)
    model = LogisticRegression(fit_intercept=False).fit(clues, [answerable for _, answerable in labelled])
    return dict(zip(columns.feature_names_, model.coef_[0].round(2).tolist(), strict=True))


def _smd4fvg(data: Path, split: str) -> Labelled:
    posts = map(json.loads, (data / "smd4fvg/refs_social.jsonl").read_bytes().splitlines())
    sentences = (sentence for post in posts if post["split"] == split for sentence in post["entities"])
    return [
        (Query(worded(reference["ref_row"]), *reference["ref_pos"]), reference["answerable"])
        for sentence in sentences
        for reference in sentence["refs"]
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    print(json.dumps(fit_word_weights(_smd4fvg(parser.parse_args().data, "train")), indent=4))
