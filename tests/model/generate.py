#!/usr/bin/env python3
"""Writes reference.jsonl: what the reference implementation makes of the texts below.

    pip install numpy==2.4.6 onnxruntime==1.32.0 tokenizers==0.23.3
    spm model pull --to DIR
    python3 tests/model/generate.py DIR
"""

import json
import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

MAX_TOKENS = 256

EMBEDDED: list[str] = [
    "",
    "pdf",
    "Fill in a PDF form and flatten it before sending.",
    " ".join(f"Step {n}: migrate table_{n * 37} and verify its unindexed rows." for n in range(30)),
    "日本語のドキュメントを検索して、要約を作ります。",
    "如何合并两个表格？请保留原来的格式。",
    "한국어 문서를 검색합니다",
    "Как объединить два файла? Ещё один вопрос.",
    "كَيْفَ أدمج ملفين؟ दो फ़ाइलें कैसे जोड़ें।",
    "fn parseHTTPHeader(raw_bytes: &[u8]) -> Result<Vec<String>> { todo!() } // 🚀",
]

TOKENISED: list[str] = [
    " \t\r\n ",
    "Crème brûlée, naïve Ångström, cafe\u0301, Tiếng Việt, Straße, İstanbul, ΟΔΟΣ, ǅ",
    "nul\0led bell\x07ed zero\u200bwidth soft\xadhyphen \ufeffbom lost\ufffdbyte private\ue000use un\u0378assigned",
    "no\xa0break line\u2028separator wide\u3000space next\x85line vertical\x0btab form\x0cfeed",
    "“quoted” — dash… ¿qué? «guillemets» a_b a‿b $5+3^2=`x`|~ €9 ±1 © a≠b \u037e \u1fef",
    "ｆｕｌｌｗｉｄｔｈ ﬁnal x² ½ ﾊﾝｶｸ がぎぐ a\uf900b a\U00020000b a\U0002b820b a\U0002b920b",
    "ภาษาไทยไม่มีช่องว่าง שָׁלוֹם தமிழ் 👩\u200d💻 ❤\ufe0f word😀word",
    "[CLS] a[SEP]b [MASK][PAD] [UNK] [sep] [SEP [[SEP]] e[SEP]\u0301 ##ing",
    f"{'a' * 100} {'a' * 101} {'é' * 100} {'я' * 101} end",
    "a " * 253 + "unsplittable",
    "語" * 300,
]


def embed(session: InferenceSession, ids: list[int]) -> list[float]:
    """Mean pooling and normalising, as the model's card gives them."""
    row = np.array([ids], dtype=np.int64)
    inputs = {"input_ids": row, "attention_mask": np.ones_like(row), "token_type_ids": np.zeros_like(row)}
    mean = session.run(["last_hidden_state"], inputs)[0][0].mean(axis=0)
    return [round(float(value), 4) for value in mean / np.linalg.norm(mean)]


def main(folder: Path) -> None:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    session = InferenceSession(folder / "onnx/model.onnx")
    with Path(__file__).with_name("reference.jsonl").open("w", encoding="ascii", newline="\n") as out:
        for text in EMBEDDED + TOKENISED:
            ids = tokenizer.encode(text).ids
            case = {"text": text, "ids": ids, "vector": embed(session, ids) if text in EMBEDDED else None}
            print(json.dumps(case, separators=(",", ":")), file=out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
