"""Each function takes the content of a stored scorecard to the next version of its format."""

from handaxe.envs.core.files import Content


def from_version_1(content: Content) -> Content:
    """A task's scale followed from its world, and no task had an id of its own."""
    tasks = content["settings"]["tasks"]
    for name, task in tasks.items():
        if task.pop("world") == "artifact":
            barrier = task["options"]["dimensions"] / (2 * task["options"]["sensitivity"])
            task |= {"scale": "barrier", "zero": None, "one": barrier}
        else:  # a task that failed has no intakes
            zero, one = task.pop("random_intake", None), task.pop("scripted_intake", None)
            task |= {"env": f"handaxe/{name}-v1", "scale": "script", "zero": zero, "one": one}
        task |= {"unmeasured_steps": task["steps"] // 2, "code": ""}
    for row in content["scores"]:
        row["scale"] = tasks[row["task"]]["scale"]
    content["settings"] |= {"learner_settings": {}, "method": ""}
    return content


def from_version_2(content: Content) -> Content:
    """An invasion that died out counted as a half. Agents who saw the optimum had a ceiling."""
    for name, task in content["settings"]["tasks"].items():
        if task["scale"] == "share" and 0.5 in content["measurements"].get(name, ()):
            task["score_of_extinction"] = 0.5
    if content["settings"]["privilege"] == "sees where the optimum is":
        for row in content["scores"]:
            row["ceiling"] = None
    return content
