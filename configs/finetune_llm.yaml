# A decoder-only chat model, SmolLM2, on Multi30k (Elliott et al. 2016), sized for a GPU:
#   python -m examples.finetune fit --config configs/finetune_llm.yaml
seed_everything: 0
data:
  train: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/train.{lang}.gz
  val: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/val.{lang}.gz
  test: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/test_2016_flickr.{lang}.gz
  src_lang: en
  tgt_lang: de
  pretrained:
    tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
    prompt: "Translate this caption from {src_name} into {tgt_name}: {src}"
  max_tokens: 4096  # prompts and answers together
  pad_to_multiple_of: 8
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
  learning_rate: 0.0002
trainer:
  max_epochs: 2
  gradient_clip_val: 1.0
