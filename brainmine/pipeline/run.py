"""Taking a study through the stages."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, get_args

from brainmine.core.errors import InputError
from brainmine.core.layouts import Layout
from brainmine.pipeline import checks, folder
from brainmine.pipeline.checks import Faults, about
from brainmine.pipeline.cluster import Cluster
from brainmine.pipeline.cohort_files import describe_cohort, list_unmatched
from brainmine.pipeline.contributions import references
from brainmine.pipeline.fit import FitStage
from brainmine.pipeline.mine import mine
from brainmine.pipeline.participants import Roster
from brainmine.pipeline.patterns import locate
from brainmine.pipeline.problem import Problem
from brainmine.pipeline.report import report
from brainmine.pipeline.runner import Progress, Runner
from brainmine.pipeline.shards import NothingLeft, Shard
from brainmine.pipeline.sources import source_class
from brainmine.pipeline.sources.base import Source
from brainmine.pipeline.study import Study
from brainmine.pipeline.study_file import read_study, study_text
from brainmine.pipeline.units import digest

Stage = Literal["load", "parcellate", "connect", "mine", "fit", "report"]
STAGES: tuple[Stage, ...] = get_args(Stage)


class Run:
    """A study in its folder. After `execute`, it tells what was done and what failed."""

    def __init__(
        self,
        study: Study,
        root: Path,
        *,
        study_file: Path | None = None,
        workers: int | None = None,
        dry: bool = False,
        progress: Progress | None = None,
        cluster: Cluster | None = None,
        shard: Shard | None = None,
    ) -> None:
        folder.check_folder(root, study_file)
        self.study, self.root, self.study_file, self.dry = study, root, study_file, dry
        self.runner = Runner(root, workers, dry, progress, cluster, shard.name if shard else "")
        self.shard = shard
        self.faults = Faults(gathers=dry)
        self.roster: Roster | None = None
        self.sources: dict[str, Source] = {}
        self.layouts: dict[str, Layout] = {}
        """Of the model that is to be applied, if any."""
        self.problems: dict[str, Problem] = {}
        self.failed_methods: dict[str, str] = {}
        self.report: Path | None = None
        self.looks_only = False
        self.visits = [analysis.visit for analysis in study.analyses.values() if analysis.visit]

    @classmethod
    def from_file(cls, path: Path | str, **options: Any) -> "Run":
        return cls(*read_study(Path(path)), study_file=Path(path), **options)

    @property
    def notes(self) -> list[str]:
        of_views = [note for source in self.sources.values() for note in source.notes]
        of_views += self.roster.notes if self.roster else []
        return of_views + [note for problem in self.problems.values() for note in problem.notes]

    @property
    def failures(self) -> dict[str, str]:
        """The reason, for each scan or method that failed."""
        items = ((name, item) for name, source in self.sources.items() for item in source.items)
        return {
            f"{name}/{i.sample}": i.reason for name, i in items if i.failed
        } | self.failed_methods

    def execute(self, through: Stage | None = None) -> "Run":
        """Run what is stale, up to a stage; by default, all that the study calls for."""
        through = through or ("report" if self.study.analyses else "connect")
        if self.shard:
            self._execute_shard(self.shard, through)
            return self
        with self.claimed(), self._undoing_bad_study(), self._checking(through):
            self.process(through)
            if STAGES.index(through) > STAGES.index("connect"):
                self._analyse(through)
            elif not self.study.analyses:
                self.runner.sweep("report", [])
        return self

    def check(self, through: Stage = "report") -> None:
        """Raise all the errors that show before any long work. Nothing is written."""
        twin = Run(
            self.study, self.root, study_file=self.study_file, workers=self.runner.workers, dry=True
        )
        twin.runner.inputs, twin.visits = self.runner.inputs, self.visits
        twin.process(through)

    @contextmanager
    def _checking(self, through: Stage) -> Iterator[None]:
        """Check the whole study once there is work or an error, so a finished run pays nothing."""

        def check() -> None:
            if not through == self.runner.stage == "connect":  # or else nothing is left to foresee
                self.check(through)

        if not self.dry:
            self.runner.before_work = check
        try:
            yield
        except InputError:
            if self.runner.before_work:
                self.runner.before_work()
            raise

    def _execute_shard(self, shard: Shard, through: Stage) -> None:
        """The per-scan stages of some people. What describes the cohort is left to a whole run."""
        runner = self.runner
        with self.claimed():
            self._load_roster()
            for name, view in self.study.views.items():
                if kind := shard.restricted(source_class(view.source)):
                    self.sources[name] = kind(name, view, runner, self.roster)
                    self.sources[name].peers = self.sources
            active = list(self.sources.values())
            for runner.stage in STAGES[: STAGES.index(through) + 1][:3]:
                for source in list(active):
                    try:
                        getattr(source, runner.stage)()
                    except NothingLeft:
                        active.remove(source)
                runner.remember_inputs()
            self._save_study()

    @contextmanager
    def _undoing_bad_study(self) -> Iterator[None]:
        """Put the folder's study back if this one is refused, so that later commands work."""
        file = self.root / folder.STUDY_FILE
        before = file.read_bytes() if file.is_file() else None
        try:
            yield
        except InputError:
            if before is not None and not self.dry:
                self.runner.save(folder.STUDY_FILE, before)
                with suppress(InputError):
                    folder.retire(self.root, read_study(file)[0])
            raise

    def status(self) -> "Run":
        """A dry run in which a stage that is not set up yet is pending, rather than an error."""
        self.dry = self.runner.dry = self.looks_only = self.faults.gathers = True
        return self.execute()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        runner, views = self.runner, self.study.model_dump(mode="json", include={"views"})
        with ExitStack() as ending:
            if not self.dry:
                ending.enter_context(folder.claim(self.root, digest(views) if self.shard else None))
            ending.callback(runner.remember_inputs)
            if runner.cluster:
                ending.callback(runner.cluster.close)
            yield
            if not self.shard and any(step.computed for step in runner.steps):
                folder.remove_drafts(self.root)  # of any worker that was killed and replaced

    def process(self, through: Stage = "connect") -> None:
        """The stages that treat each scan alone. A dry run goes on past errors, to list them."""
        runner = self.runner
        self._load()
        self._pose_early(through)
        shown = len(runner.steps)
        try:
            for stage in STAGES[1:3]:
                # Later stages are only looked at, so that samples.tsv keeps what they found.
                runner.stage, wanted = stage, STAGES.index(stage) <= STAGES.index(through)
                runner.dry = self.dry or not wanted
                for name, source in self.sources.items():
                    if f"views.{name}" in self.faults:
                        continue
                    with self.faults.of(f"views.{name}"):
                        try:
                            getattr(source, stage)()
                        except InputError as error:
                            if wanted and not self.looks_only:
                                raise
                            runner.postpone(source.name, f"a fix: {error}")
                shown = len(runner.steps) if wanted else shown
        finally:
            runner.dry = self.dry
            del runner.steps[shown:]
            if not self.dry:
                describe_cohort(self.sources, runner)
        self.faults.raise_all()

    def _load(self) -> None:
        study, runner = self.study, self.runner
        if not self.dry:
            folder.retire(self.root, study)
        elif not self.looks_only:
            with self.faults.of("output"):
                folder.check_writable(self.root)
        with self.faults.of("participants"):
            self._load_roster()
        for name, view in study.views.items():
            if self.roster or view.source != "columns":
                with self.faults.of(f"views.{name}"):
                    source = source_class(view.source)(name, view, runner, self.roster)
                    source.load()
                    if name in self.layouts:
                        source.adopt(self.layouts[name])
                    self.sources[name], source.peers = source, self.sources
        list_unmatched(self.sources, runner)
        runner.remember_inputs()

    def _load_roster(self) -> None:
        study = self.study
        if not study.participants:
            return
        paths = [locate(self.root, path) for path in study.participants.file]
        for path in paths:
            folder.check_input(self.root, path)
        by = [name for view in study.views.values() for name in checks.keys_of(view)]
        by += self.visits
        alone = all(view.source == "columns" for view in study.views.values())
        with about("participants"):
            self.roster = Roster(study.participants, paths, [n for n in by if n != "id"], alone)

    def _pose_early(self, through: Stage) -> None:
        """Check the analyses on what loading has shown, and keep the study if they pass."""
        methods = self.dry and not self.looks_only and through not in STAGES[:3]
        for name in self.study.analyses if "participants" not in self.faults else ():
            found = self.study, name, self.sources, self.roster
            if problem := checks.rehearse(*found, self.faults, methods):
                self.problems[name] = problem
        self._save_study()

    def _save_study(self) -> None:
        if not (self.study_file and self.study_file.resolve() == self.root / folder.STUDY_FILE):
            self.runner.save(folder.STUDY_FILE, study_text(self.study))

    def _pose_problems(self) -> None:
        for name, analysis in self.study.analyses.items():
            with self.faults.of(f"analyses.{name}"), about(f"analyses.{name}"):
                self.problems[name] = Problem(
                    name, analysis, self.sources, self.roster, self.study.seed
                )
        self.faults.raise_all()

    def _analyse(self, through: Stage) -> None:
        runner = self.runner
        if runner.is_behind:
            for name in self.study.analyses:
                runner.stage = "fit"
                runner.postpone(name)
        else:
            self._pose_problems()
            runner.stage = "connect"
            self._each_problem(through)
        runner.stage = "report"
        if through == "report" and runner.is_behind:
            runner.postpone("report")
        elif through == "report":
            self.report = report(self.study, runner)

    def _each_problem(self, through: Stage) -> None:
        runner = self.runner
        for problem in self.problems.values():
            models = problem.analysis.models
            problem.make_views(
                one for model in models for one in references(problem, model).values()
            )
        if runner.is_behind:
            runner.stage = "fit"
            for name in self.problems:
                runner.postpone(name)
            return
        for problem in self.problems.values():
            checks.check_methods(problem, self.faults)
        self.faults.raise_all()
        runner.before_work = None  # all is checked
        for name, problem in self.problems.items():
            runner.stage, errors = "mine", {}
            errors["mined"] = {m.name: mine(problem, m, runner) for m in problem.analysis.mine}
            if through != "mine":
                runner.stage = "fit"
                errors["models"] = (
                    FitStage(problem, runner).run() if problem.analysis.models else {}
                )
            runner.save(
                f"{problem.folder}/analysis.json",
                problem.summary() | errors | {"notes": problem.notes},
            )
            if not problem.analysis.models:
                runner.sweep(f"{problem.folder}/comparison", [])
            runner.save(f"{problem.folder}/samples.tsv", problem.samples.listing())
            for kind in errors.values():
                self.failed_methods |= {f"{name}/{method}": e for method, e in kind.items() if e}
