# English to German on Multi30k (Elliott et al. 2016), sized for a laptop's CPU:
#   lingo-dm fit --config configs/multi30k.yaml
#   lingo-dm test --config configs/multi30k.yaml --ckpt_path lightning_logs/version_0/checkpoints/NAME.ckpt
data:
  train: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/train.{lang}.gz
  val: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/val.{lang}.gz
  test: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/test_2016_flickr.{lang}.gz
  src_lang: en
  tgt_lang: de
  vocab: {kind: bpe, size: 5000, shared: true}
  max_tokens: 1536
model:
  width: 128
  layers: 3
  feedforward: 512
  dropout: 0.1
  learning_rate: 0.004
  warmup_steps: 400
  decay_steps: 4000
  beam_size: 5
trainer:
  max_steps: 4000
  gradient_clip_val: 1.0
