"""Runs the workflow in docs/guide.md as GitHub would, as far as that workflow needs it.

Each job has a folder of its own, which is removed when it ends."""
import re
import shutil
import tarfile

from harness import BUILD, CLEAN_ENV, ROOT, run

SECTION = (ROOT / "docs" / "guide.md").read_text().split("\n### GitHub Actions\n")[1]
WORKFLOW, AFTER_WORKFLOW = re.search(r"```yaml\n(.*?)```(.*?)\n#+ ", SECTION, re.S).groups()


def pack(tarball):
    """This build, laid out as `make tarball` does it."""
    with tarfile.open(tarball, "w:gz", compresslevel=1) as archive:
        for folder in ("bin", "lib", "libexec"):
            archive.add(BUILD / folder, f"symd-0-linux/{folder}")


class WorkflowRun:
    def __init__(self, folder, repository, tarball, lost_shard=None):
        import yaml  # `make check` collects the tests without it
        self.folder, self.repository, self.tarball = folder, repository, tarball
        self.artifacts = folder / "artifacts"
        self.artifacts.mkdir(parents=True)
        self.workflow = yaml.safe_load(WORKFLOW)
        self.log = self.summary = ""
        test, merge = self.workflow["jobs"].values()
        results = [shard == lost_shard or self.run_job(test, {"matrix.shard": shard})
                   for shard in test["strategy"]["matrix"]["shard"]]
        assert merge["if"] == "${{ !cancelled() }}"
        self.passed = self.run_job(
            merge, {"needs.test.result": "success" if all(results) else "failure"})

    def run_job(self, job, context):
        home = self.folder / f"job-{context.get('matrix.shard', 'merge')}"
        workspace, temporary = home / "workspace", home / "temporary"
        temporary.mkdir(parents=True)
        context = {**context, "vars.SYMD_TARBALL": self.tarball.as_uri(),
                   "github.workspace": workspace}

        def expand(values):
            return {key: re.sub(r"\${{ (.*?) }}", lambda name: str(context[name[1]]), str(value))
                    for key, value in values.items()}
        files = {name: home / name for name in ("GITHUB_PATH", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.touch()
        passed = True
        for step in job["steps"]:
            if not passed and step.get("if") != "${{ !cancelled() }}":
                continue
            if "uses" in step:
                action = re.fullmatch(r"actions/(\w+).*", step["uses"])[1]
                getattr(self, action)(workspace, expand(step.get("with", {})))
                continue
            path = ":".join([*files["GITHUB_PATH"].read_text().split(), CLEAN_ENV["PATH"]])
            env = {**CLEAN_ENV, **expand({**self.workflow["env"], **step.get("env", {}), **files}),
                   "HOME": str(home), "RUNNER_TEMP": str(temporary), "PATH": path}
            result = run("bash", "-ec", step["run"], cwd=workspace, env=env, check=False)
            self.log += result.stdout + result.stderr
            passed = passed and result.returncode == 0
        self.summary += files["GITHUB_STEP_SUMMARY"].read_text()
        shutil.rmtree(home)
        return passed

    def checkout(self, workspace, _):
        shutil.copytree(self.repository, workspace)

    def upload(self, workspace, options):
        """An artifact has only files: no empty folder, and no modes or times."""
        path, *excluded = (workspace / line.lstrip("!") for line in options["path"].split())
        root = path if path.is_dir() else path.parent
        for file in [path, *path.rglob("*")]:
            if file.is_file() and not any(file.is_relative_to(each) for each in excluded):
                copy = self.artifacts / options["name"] / file.relative_to(root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)

    def download(self, workspace, options):
        for artifact in self.artifacts.glob(options["pattern"]):
            shutil.copytree(artifact, workspace / options["path"] / artifact.name)
