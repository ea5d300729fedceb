# One model from English into German and French, on Multi30k (Elliott et al. 2016, 2017).
# To translate into French: lingo-dm predict --data.tgt_lang fr ...
data:
  train:
    - class_path: lingo_dm.Corpus
      init_args:
        path: &train https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/train.{lang}.gz
        tgt_lang: de
    - class_path: lingo_dm.Corpus
      init_args: {path: *train, tgt_lang: fr}
  val: 1000
  test: 1000
  src_lang: en
  tgt_lang: de
  vocab: {kind: bpe, size: 5000, shared: true}
  max_tokens: 1536
model:
  width: 128
  layers: 2
  feedforward: 512
  learning_rate: 0.004
  warmup_steps: 300
  decay_steps: 1200
trainer:
  max_steps: 1200
  gradient_clip_val: 1.0
