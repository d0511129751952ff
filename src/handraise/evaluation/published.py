"""Figures from HILA's paper (Yang et al., ICLR 2026). They were measured by its authors, on other models."""

HILA = {
    "source": "Yang et al., ICLR 2026: LLaMA3-8B, with GPT-4o-mini standing in for the expert",
    "sets": ("GSM8K", "AMC", "AIME", "HumanEval", "MMLU"),
    "accuracy": {
        "single agent": (72.76, 8.03, 2.96, 47.56, 57.99),
        "LLM-Debate": (83.52, 19.28, 5.56, 57.72, 67.59),
        "GPTSwarm": (84.89, 15.66, 5.78, 59.55, 69.67),
        "AFlow": (83.75, 12.05, 4.44, 62.20, 69.31),
        "HILA, untrained": (88.15, 33.33, None, None, 68.30),
        "HILA + GRPO": (88.38, 32.50, None, None, 70.47),
        "HILA + DLPO": (89.86, 35.83, 9.37, 72.15, 73.62),
    },
}
NOT_RUN = dict.fromkeys(("gptswarm", "aflow"), "shown by published figures only")
