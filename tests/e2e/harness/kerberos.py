"""A Kerberos realm on loopback, served by the KDC that comes with Weir's libraries."""

import subprocess
from pathlib import Path

from weirdev import installed
from weirdev.process import DIE_WITH_PARENT, LOOPBACK, free_ports, wait_until

REALM = "WEIR.TEST"

SETTINGS = """
[libdefaults]
    default_realm = {realm}
    dns_lookup_kdc = false
    dns_lookup_realm = false
    dns_canonicalize_hostname = false
    qualify_shortname = ""
    rdns = false
[realms]
    {realm} = {{
        kdc = {address}
        kdc_listen = {address}
        kdc_tcp_listen = {address}
        database_name = {folder}/principals
        key_stash_file = {folder}/stash
    }}
[logging]
    kdc = FILE:{folder}/kdc.log
"""


class Realm:
    """`settings` is its krb5.conf."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder, self.settings = folder, folder / "krb5.conf"
        address = f"{LOOPBACK}:{free_ports(1)[0]}"
        self.settings.write_text(SETTINGS.format(realm=REALM, address=address, folder=folder))
        self._env = {"KRB5_CONFIG": str(self.settings), "KRB5_KDC_PROFILE": str(self.settings)}
        self._programs = installed("build") / "sbin"
        self._run("kdb5_util", "create", "-s", "-P", "master")
        log = folder / "kdc.log"
        log.touch()
        command = [*DIE_WITH_PARENT, str(self._programs / "krb5kdc"), "-n"]
        self._kdc = subprocess.Popen(command, env=self._env)
        wait_until(lambda: "commencing operation" in log.read_text(), "the KDC to start")

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run([self._programs / program, *arguments], env=self._env, check=True)

    def keytab(self, principal: str) -> Path:
        """Makes a principal, and returns the file with its key."""
        path = self._folder / f"{principal.replace('/', '-')}.keytab"
        self._run("kadmin.local", "add_principal", "-randkey", principal)
        self._run("kadmin.local", "ktadd", "-k", str(path), principal)
        return path

    def close(self) -> None:
        self._kdc.kill()
        self._kdc.wait()
