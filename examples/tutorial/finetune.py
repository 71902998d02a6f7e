"""Fine-tunes a pretrained language model on the documentation that comes with Python.

gputape run -o before -- python finetune.py --model EleutherAI/pythia-14m
"""

import argparse
import time
from pydoc_data.topics import topics
from typing import Any

import torch
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description="Fine-tune a causal language model.")
parser.add_argument("--model", required=True, metavar="NAME_OR_FOLDER")
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--batch", type=int, default=32)
parser.add_argument("--length", type=int, default=256, help="tokens of each passage")
parser.add_argument("--workers", type=int, default=0, help="processes that tokenise ahead")
parser.add_argument("--pin", action="store_true", help="upload from pinned memory, without waiting")
parser.add_argument("--bf16", action="store_true", help="compute in bfloat16")
parser.add_argument("--fused", action="store_true", help="use the fused optimizer")
parser.add_argument("--log-every", type=int, default=1, help="steps between reads of the loss")
args = parser.parse_args()
tokenizer = AutoTokenizer.from_pretrained(args.model)
tokenizer.pad_token = tokenizer.eos_token


def collate(passages: list[str]) -> dict[str, Any]:
    batch = tokenizer(
        passages, padding="max_length", truncation=True, max_length=args.length, return_tensors="pt"
    )
    # Padding comes last, where no real token attends to it, so only the loss needs the mask.
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    return {"input_ids": batch.input_ids, "labels": labels}


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    text, size = "\n".join(topics.values()), 6 * args.length
    starts = torch.randint(len(text) - size, (args.steps * args.batch,)).tolist()
    passages = [text[start : start + size] for start in starts]
    loader = DataLoader(
        passages, args.batch, collate_fn=collate, num_workers=args.workers, pin_memory=args.pin
    )
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=args.fused or None)

    began = time.perf_counter()
    for step, batch in enumerate(loader, 1):
        batch = {name: value.to(device, non_blocking=args.pin) for name, value in batch.items()}
        with torch.autocast(device, torch.bfloat16, enabled=args.bf16):
            loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % args.log_every == 0:
            print(f"\rstep {step}: loss {loss.item():.3f}", end="")
    print(f"\nfinal loss {loss.item():.3f} after {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    main()
