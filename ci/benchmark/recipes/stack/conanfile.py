"""One library of the stack for Conan 2. Its archive and the script that builds it lie beside this file."""

from conan import ConanFile  # type: ignore[import-not-found]
from conan.tools.files import unzip  # type: ignore[import-not-found]


class Library(ConanFile):  # type: ignore[misc]
    package_type = "shared-library"
    settings = "os", "arch", "compiler", "build_type"
    exports_sources = "source.tar", "build.sh"

    def requirements(self) -> None:
        if self.name != "rdma-core":
            # By default Conan would keep this package after an edit to a header of rdma-core.
            self.requires("rdma-core/1.0", package_id_mode="recipe_revision_mode")

    def build(self) -> None:
        unzip(self, "source.tar", destination="source", strip_root=True, keep_permissions=True)
        verbs = self.package_folder if self.name == "rdma-core" else self.dependencies["rdma-core"].package_folder
        self.run(f"sh -e ../build.sh {self.package_folder} {verbs}", cwd="source")
