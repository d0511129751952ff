"""The simulated model behind an OpenAI-compatible server, which keeps its own bill."""

from collections import Counter

from fake_openai import completion, error

from handraise import HandraiseError, QuestionError, clock

REASONING, REPLY = 40, 5
"""The tokens of each call."""


class Provider:
    """A script for `FakeOpenAI`. It reports reasoning outside `completion_tokens`, in one of two ways."""

    def __init__(self, model, seed):
        self._model, self._seed = model, seed
        self.billed = Counter()
        """Tokens, by day."""

    def __call__(self, call):
        self._model.read(call.prompt)
        text = call.body["messages"][-1]["content"].partition("\n")[0]
        try:
            said = self._model.say(text, call.body.get("seed"))
        except QuestionError as refusal:
            return error(400, str(refusal))
        except HandraiseError as outage:
            return error(401, str(outage))
        usage = {"prompt_tokens": len(call.prompt) // 3, "completion_tokens": REPLY}
        self.billed[clock.today()] += (total := usage["prompt_tokens"] + REASONING + REPLY)
        if self._seed % 2:
            return completion(said, usage=usage | {"total_tokens": total})
        return completion(said, usage=usage | {"completion_tokens_details": {"reasoning_tokens": REASONING}})
