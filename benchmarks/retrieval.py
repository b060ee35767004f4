"""How well lemma search finds the lemmas that real proofs use. See docs/search.md.

python benchmarks/retrieval.py                   recall and MRR on Lean's `Init`
python benchmarks/retrieval.py --mathlib DIR     also on the built Mathlib of that project
python benchmarks/retrieval.py --dense MODEL     also dense ranking and fusion, with an ONNX encoder
python benchmarks/retrieval.py --train           first fit ranker.json, on the tuning modules
"""

import argparse
import functools
import json
import random
import re
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import workloads
from scipy import sparse
from scipy.special import expit

from leanevolve.core.hashing import hash_json
from leanevolve.core.paths import user_cache
from leanevolve.library import ranking
from leanevolve.library.retriever import Retriever
from leanevolve.library.text import words
from leanevolve.project.lake import Project
from leanevolve.project.manifest import MATHLIB, package_folders

CUTS = (4, 8, 16, 32)
DEPTH = 100
FUSION_CONSTANT = 60
# The weight of the loss that makes a logit the odds that a proof uses the lemma.
CALIBRATION = 0.1


class Task:
    """Theorems as queries. Each sees only the entries before it, in every count and prior."""

    def __init__(self, project, library, sources):
        self.library, self.sources = library, sources
        self.corpus = Retriever(project, [library], print).corpus
        self.imported = self.corpus.visible
        numbers = np.flatnonzero(self.imported & self.corpus.is_theorem)
        self.entries = {int(number): self.corpus.entry(number) for number in numbers}
        self.numbers = {entry.name: number for number, entry in self.entries.items()}

    def show_before(self, number):
        self.corpus.visible = self.imported & (np.arange(len(self.imported)) < number)

    def used(self, number):
        lemmas = (self.numbers.get(name, number) for name in self.entries[number].lemmas)
        return {n for n in lemmas if n < number and not self.entries[n].is_plumbing}

    @functools.cache  # noqa: B019
    def lines(self, module):
        return (self.sources / f"{module.replace('.', '/')}.lean").read_text().split("\n")

    def written(self, number):
        """The used lemmas that the author also names in the source of the proof."""
        entry = self.entries[number]
        text = "\n".join(self.lines(entry.module)[entry.line - 1 : entry.line + 100])
        proof = re.split(r"\n(?=[^\s|])", re.split(r":=|\n\s*\|", text, maxsplit=1)[-1])[0]
        named = set(re.findall(r"[\w'?!]+", proof))
        return {n for n in self.used(number) if self.entries[n].name.rpartition(".")[2] in named}

    def half(self, which, count):
        """Split by module, so that a theorem and its near twins fall on the same side."""
        numbers = [
            number
            for number, entry in self.entries.items()
            if entry.module.partition(".")[0] == self.library
            and zlib.crc32(entry.module.encode()) % 2 == which
            and not (self.library == "Mathlib" and workloads.is_kept_back(entry.module))
            and not entry.is_plumbing
            and self.used(number)
        ]
        return random.Random(0).sample(numbers, min(count, len(numbers)))

    def text(self, number):
        entry = self.entries[number]
        return f"{entry.name} {entry.statement} {entry.doc}"


class Bm25:
    def __init__(self, task):
        self.task, self.numbers, self.columns = task, np.array(list(task.entries)), {}
        cells = [
            (row, self.columns.setdefault(word, len(self.columns)), count)
            for row, number in enumerate(task.entries)
            for word, count in Counter(words(task.text(number))).items()
        ]
        rows, columns, counts = zip(*cells, strict=True)
        self.counts = sparse.csc_array((counts, (rows, columns)))
        self.lengths = self.counts.sum(axis=1)

    def rank(self, number, k1, b):
        seen = self.numbers.searchsorted(number)
        asked = Counter(words(self.task.entries[number].statement))
        known = [word for word in asked if word in self.columns]
        found = self.counts[:, [self.columns[word] for word in known]][:seen].tocoo()
        holders = np.bincount(found.col, minlength=len(known))
        weights = np.log1p((seen - holders + 0.5) / (holders + 0.5))
        damping = k1 * (1 - b + b * self.lengths[found.row] / self.lengths[:seen].mean())
        gains = weights[found.col] * found.data * (k1 + 1) / (found.data + damping)
        return self.numbers[ranking.best(np.bincount(found.row, gains), DEPTH)]


class Dense:
    """Mean-pooled embeddings. Needs `onnxruntime`, `tokenizers>=1` and `huggingface_hub`."""

    def __init__(self, task, model):
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Padding, Tokenizer, Truncation

        tokenizer = Tokenizer.from_pretrained(model)
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=128), Padding()
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        weights = hf_hub_download(model, "onnx/model_quantized.onnx")
        self.session = onnxruntime.InferenceSession(weights, options)
        self.task, self.numbers = task, np.array(list(task.entries))
        texts = [task.text(number) for number in task.entries]
        saved = user_cache() / "embeddings" / f"{hash_json([model, texts])[:20]}.npy"
        if not saved.exists():
            order = np.argsort([len(text) for text in texts])
            batches = np.array_split(order, len(order) // 16)
            vectors = np.concatenate([self.embed([texts[i] for i in batch]) for batch in batches])
            saved.parent.mkdir(exist_ok=True)
            np.save(saved, vectors[np.argsort(order)])
        self.vectors = np.load(saved)

    def embed(self, texts):
        encoded = self.tokenizer.encode_batch(texts)
        ids = np.array([e.ids for e in encoded])
        mask = np.array([e.attention_mask for e in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        pooled = (self.session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
        return (pooled / np.linalg.norm(pooled, axis=1, keepdims=True)).astype(np.float32)

    def rank(self, number):
        query = self.embed([self.task.entries[number].statement])[0]
        scores = self.vectors[: self.numbers.searchsorted(number)] @ query
        return self.numbers[ranking.best(1 + scores, DEPTH)]


def fuse(*rankings):
    scores = Counter()
    for ranked in rankings:
        for place, number in enumerate(ranked, 1):
            scores[number] += 1 / (FUSION_CONSTANT + place)
    return [number for number, _ in scores.most_common(DEPTH)]


def ours(task, number, elaborated):
    task.show_before(number)
    entry = task.entries[number]
    constants = entry.constants if elaborated else ()
    return ranking.rank(task.corpus, entry.statement, DEPTH, constants)[0]


def measure(rankings, answers):
    rows = []
    for ranked, wanted in zip(rankings, answers, strict=True):
        if wanted:
            places = [place for place, number in enumerate(ranked, 1) if number in wanted]
            recalls = [sum(place <= cut for place in places) / len(wanted) for cut in CUTS]
            rows.append([*recalls, 1 / places[0] if places else 0])
    return np.mean(rows, axis=0)


def examples(task, count):
    draw = random.Random(0)
    for number in task.half(0, count):
        entry = task.entries[number]
        text, wanted = entry.statement, Counter([*task.used(number), *task.written(number)])
        constants = entry.constants * draw.randrange(2)
        if draw.random() < 0.3:
            # Users also ask for a lemma that exists: by its statement, conclusion or left side.
            lemma = draw.choice(sorted(wanted))
            wanted, text = Counter([lemma]), task.entries[lemma].statement
            conclusion = re.split(r"(?:^|[)}\]]) : ", text, maxsplit=1)[-1]
            side = re.split(" [=↔] ", conclusion)[0]
            lemmas_own = task.entries[lemma].constants
            text, constants = draw.choice(
                [(text, lemmas_own), (text, []), (conclusion, []), (side, [])]
            )
        elif draw.random() < 0.1:
            text, constants = "", entry.constants
        task.show_before(number)
        chosen, measures, _ = ranking.candidates(task.corpus, text, constants)
        target = np.array([wanted[n] for n in chosen.tolist()], np.float32)
        if len(chosen):
            yield measures, target / wanted.total()


def train(tasks, count, width=32, epochs=12):
    """Minimise the cross-entropy between a softmax over the candidates and the used lemmas."""
    data = [example for task in tasks for example in examples(task, count)]
    sample = np.concatenate([measures for measures, _ in data[:: len(data) // 500 + 1]])
    mean, spread = sample.mean(axis=0), sample.std(axis=0) + 0.05
    data = [((measures - mean) / spread, target) for measures, target in data]
    generator = np.random.default_rng(0)
    shapes = [(len(mean), width), width, width]
    hidden, bias, output = layers = [generator.normal(0, 0.1, s).astype("f") for s in shapes]
    momenta, squares = [0 * layer for layer in layers], [0 * layer + 1e-2 for layer in layers]
    for epoch in range(epochs):
        rate = 2e-3 * (1 - epoch / epochs) ** 2
        for at in generator.permutation(len(data)):
            measures, target = data[at]
            active = np.maximum(measures @ hidden + bias, 0)
            logits = active @ output
            odds = np.exp(logits - logits.max())
            error = odds / odds.sum() * target.sum() - target
            error += CALIBRATION * (expit(logits + ranking.PRIOR_LOGIT) - (target > 0))
            back = np.outer(error, output) * (active > 0)
            gradients = [measures.T @ back, back.sum(axis=0), error @ active]
            for layer, gradient, m, v in zip(layers, gradients, momenta, squares, strict=True):
                m += 0.1 * (gradient - m)
                v += 0.002 * (gradient**2 - v)
                layer -= rate * (m / (np.sqrt(v) + 1e-6) + 0.03 * layer)
    hidden /= spread[:, None]
    fitted = {"hidden": hidden, "bias": bias - mean @ hidden, "output": output}
    rounded = {name: layer.astype(float).round(4).tolist() for name, layer in fitted.items()}
    ranking.RANKER.write_text(json.dumps({"format": "leanevolve-ranker-v1", **rounded}) + "\n")


def report(task, arguments):
    bm25, tuning = Bm25(task), task.half(0, 150)

    def tuning_recall(setting):
        return measure([bm25.rank(n, *setting) for n in tuning], map(task.used, tuning))[2]

    k1, b = max([(k1, b) for k1 in (0.6, 1.2, 2.0) for b in (0.4, 0.75, 1.0)], key=tuning_recall)
    queries = task.half(1, arguments.queries)
    methods = {
        "BM25": [bm25.rank(n, k1, b) for n in queries],
        "ours, text only": [ours(task, n, elaborated=False) for n in queries],
        "ours": [ours(task, n, elaborated=True) for n in queries],
    }
    if arguments.dense:
        methods["dense"] = list(map(Dense(task, arguments.dense).rank, queries))
        methods["BM25 + dense"] = list(map(fuse, methods["BM25"], methods["dense"], strict=True))
        methods["ours + dense"] = list(map(fuse, methods["ours"], methods["dense"], strict=True))
    shown = np.mean([min(len(ranked), 16) for ranked in methods["ours"]])
    print(f"\n{task.library}: {shown:.1f} of 16 hits are shown on average")
    print(f"{len(task.entries):,} theorems; BM25 with k1 = {k1}, b = {b}")
    for title, answers_of in (("used by", task.used), ("named in", task.written)):
        answers = list(map(answers_of, queries))
        print(f"\nLemmas {title} the proof, {sum(map(bool, answers))} queries")
        print("| Method | R@4 | R@8 | R@16 | R@32 | MRR | R@16 over BM25's |")
        baseline = measure(methods["BM25"], answers)[2]
        for name, rankings in methods.items():
            figures = measure(rankings, answers)
            cells = " | ".join(f"{figure:.3f}" for figure in figures)
            print(f"| {name} | {cells} | {figures[2] / baseline:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--mathlib", type=Path, metavar="DIR", help="a project that has it built")
    parser.add_argument(
        "--dense", metavar="MODEL", help="a Hugging Face repository with ONNX files"
    )
    parser.add_argument("--train", type=int, nargs="?", const=6000, metavar="QUERIES")
    arguments = parser.parse_args()
    project = Project.around_or_bare(arguments.mathlib)
    tasks = [Task(project, "Init", project.toolchain.prefix / "src" / "lean")]
    if arguments.mathlib:
        tasks.append(Task(project, "Mathlib", package_folders(project.root)[MATHLIB]))
    if arguments.train:
        train(tasks, arguments.train)
    for task in tasks:
        report(task, arguments)


if __name__ == "__main__":
    main()
