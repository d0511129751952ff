"""A small model-written catalogue with the faults of real ones, and a scripted model for each role."""

from scripted import Scripted, prompt_of

LAPTOPS = [
    {"name": "Aero 13", "brand": "Acer", "colour": "Silver", "price": {"new": "$650"}, "weight": "1.1 kg",
     "touchscreen": "no", "ports": ["USB-C", "HDMI"], "about": "A quiet machine with a backlit keyboard"},
    {"name": "Aero 13 Plus", "brand": "ACER", "colour": "dark blue", "price": {"new": "1,200"},
     "weight": "1.3 kg", "touchscreen": True, "ports": ["USB-C"], "about": "It has no backlit keyboard"},
    {"name": "Brick", "brand": "Dell", "colour": "black", "price": {"new": 400}, "weight": "2.9 kg",
     "touchscreen": "no", "ports": ["HDMI"], "about": ""},
    {"name": "Mystery", "brand": "Dell", "colour": None, "price": {"new": "?"}, "weight": "900 g"},
    {"name": "Slate", "brand": "Lenovo", "colour": "blue", "price": {"new": "899.50"}, "weight": "1.6 kg",
     "touchscreen": "yes", "ports": [], "about": "Folds flat"},
]  # fmt: skip


def playing(actor, evaluator="Yes", reflection="Try another.", name="scripted"):
    """Each role is a text or a function of the prompt; the actor may also be a list of replies in turn."""
    turns = []

    def script(request, _):
        prompt = prompt_of(request)
        if not prompt.startswith("You give recommendations"):
            role = reflection if prompt.startswith("You coach") else evaluator
        else:
            role = actor[len(turns) % len(actor)] if isinstance(actor, list) else actor
            turns.append(prompt)
        return role(prompt) if callable(role) else role

    model = Scripted(script, name)
    model.actor_prompts = turns
    return model


def first_option(prompt):
    return prompt.partition("Options:\n- ")[2].partition(" (")[0]
