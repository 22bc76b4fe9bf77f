"""The training entry point for runs of the kind `sworme`."""

from collections.abc import Generator, Iterator

from chainkit.progress import ProgressCallback
from chainkit.runs.events import MessageLogged, ResultReported, RunEvent
from chainkit.runs.run import Run
from chainkit.tasks.sworme.config import Objective
from chainkit.tasks.sworme.datasets.split import Role
from chainkit.tasks.sworme.modeling.chaining import create_chaining_task
from chainkit.tasks.sworme.modeling.contrastive import train_contrastive_model
from chainkit.tasks.sworme.modeling.evaluator import SubstitutionEvaluator
from chainkit.tasks.sworme.modeling.model import BertEncoder
from chainkit.tasks.sworme.modeling.pretraining import pretrain_model
from chainkit.tasks.sworme.modeling.training_context import TrainingContext
from chainkit.text import format_count
from chainkit.training.trainer import fit


def train_model(run: Run, progress: ProgressCallback) -> Iterator[RunEvent]:
    """Train `run`, save its best model and ranked test trials, and yield the run's events."""
    context = TrainingContext(run)
    options, corpus = context.options, context.corpus
    word_counts = ", ".join(f"{len(corpus.get_words(role)):,} {role}" for role in Role)
    yield MessageLogged(
        f"{options.objective} on {options.dataset} at α = {options.alpha:g}, "
        f"with {word_counts} words. "
        f"{format_count(corpus.header.masked_count, 'other occurrence')} of held-out lemmas "
        f"became [UNK], in {format_count(len(corpus.spelling_indices), 'token')}"
    )
    model = yield from run_training_stages(context, progress)
    context.save_model(model)
    scores = context.validate_model(model)
    SubstitutionEvaluator(corpus, Role.TEST, run.config.seed).evaluate_model(run, model, progress)
    yield ResultReported(scores)


def run_training_stages(
    context: TrainingContext, progress: ProgressCallback
) -> Generator[RunEvent, None, BertEncoder]:
    """Run the stages of the objective in `context`, yield their events, and return the model."""
    if context.options.objective is Objective.CONTRASTIVE:
        return (yield from train_contrastive_model(context, progress))
    model = yield from pretrain_model(context, progress)
    if context.options.objective.is_chaining:
        if task := create_chaining_task(context, model):
            return (yield from fit(context.run, task, on_best_checkpoint=context.save_model))
        yield MessageLogged(
            "The training words give no chaining examples, so this run equals plain MLM"
        )
    return model
