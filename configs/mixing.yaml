# A small clean corpus with a noisy crawl and back-translated text, scored on two named sets.
data:
  train:
    - class_path: lingo_dm.Corpus
      init_args: {path: "data/train.{lang}", weight: 3}
    - class_path: lingo_dm.Corpus
      init_args: {path: data/crawl.tsv}
    - class_path: lingo_dm.Corpus
      init_args: {path: "data/back_translated.{lang}", tag: bt}
  val:
    news: data/news.{lang}
    chat: data/chat.{lang}
  src_lang: en
  tgt_lang: de
  temperature: 2.0
  vocab: {kind: bpe, size: 16000, shared: true, sampling: 0.1}
  cleaning: {drop_non_translations: true}
trainer:
  max_epochs: 20
