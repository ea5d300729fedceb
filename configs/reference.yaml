# Every setting of the data and the model, at its default unless marked "yours".
# Any of them can be overridden on the command line: --data.vocab.size 8000
seed_everything: 0

data:
  # A path, glob or URL; {lang} stands for each language in turn. For more control, or several corpora:
  #   train:
  #     - class_path: lingo_dm.Corpus
  #       init_args: {path: data/shop.csv, src_col: English, tgt_col: German, weight: 3}
  train: data/train.{lang}  # yours
  src_lang: en              # yours
  tgt_lang: de              # yours; write Norwegian in quotes, "no", or YAML reads it as false
  val: null                 # a count, a fraction, files, or {name: files}; null is 5%, at most 2,000
  test: null                # the same; null is none
  predict: null             # source sentences: a file with one a line, a table, or a list
  predict_tag: null         # a corpus's tag to translate with
  normalize: null           # in order, any of [nfc, nfkc, html_entities, mojibake]

  vocab:
    kind: bpe               # bpe, unigram, word or char
    size: null              # a ceiling, which a small corpus stays below; null is 32,000
    shared: false           # one vocabulary for both sides
    min_freq: 1             # word and char only
    lowercase: false
    sampling: 0.0           # BPE dropout, or unigram's alpha; new in each epoch
    src_model: null         # an existing SentencePiece model or saved vocabulary
    tgt_model: null
    extra_tags: []          # reserved for a later fine-tuning, such as [bt]

  pretrained: null          # in place of vocab: a hub name or folder, or {tokenizer, prompt, decoder_only, chat}

  cleaning:
    drop_empty: true
    drop_duplicates: true
    drop_copies: true       # the target is the source
    max_ratio: 3.0          # against the corpus's usual ratio of lengths; null is off
    drop_leakage: true      # training pairs that share a sentence with val or test
    too_long: drop          # or cut, keeping EOS
    keep_merged: false      # in a repair, also keep pairs that join several lines
    drop_non_translations: false
    drop_wrong_language: false  # needs the langid extra
    filters: []             # your own: [{class_path: my_module.MyFilter, init_args: {}}]

  on_misaligned: repair     # repair, raise, warn or ignore
  max_length: 256           # tokens, BOS and EOS included

  # From here on, only a change of seed prepares anything again.
  max_tokens: null          # rows x the longer side's width, on each device; 4096 if neither is given
  batch_size: null          # or a number of pairs
  pad_to_multiple_of: 1     # widths are rounded up to it, within the budget
  bucketing: true
  temperature: 1.0          # above 1, flattens the mix of several corpora
  seed: 0
  num_workers: 0            # only subword sampling gains from workers
  persistent_workers: true
  pin_memory: null          # null: on CUDA
  cache_dir: null           # null: LINGO_DM_CACHE, else the user's cache folder
  scheduler: null           # a Dask scheduler to prepare on

model:
  width: 256
  layers: 3
  heads: 4
  feedforward: 1024
  dropout: 0.1
  label_smoothing: 0.1
  learning_rate: 0.001
  warmup_steps: 400
  decay_steps: null         # null: inverse square root; a step: straight down to zero there
  beam_size: 4

trainer:
  max_epochs: 20            # yours
