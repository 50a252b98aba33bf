"""Two engineers in a life. Some changes need the second one's approval, and race a change of hers."""


class Engineers:
    def __init__(self, life, rng):
        self.life, self.rng = life, rng
        key = life.site.request("api", "POST", "/v1/keys", json={"name": "second", "scope": "admin"})
        self.second = {"Authorization": f"Bearer {key.json()['key']}"}

    def _call(self, method, part="", **options):
        return self.life.call(method, part, role=str(self.rng.choice(["api", "other api"])), **options)

    def revise(self, settings):
        if self.rng.random() < 0.6:
            self.life.call("PATCH", json=settings)
            return
        stale = self._call("GET").json()["revision"]
        self._call("PATCH", json={"approval": True})
        refused = self._call("PATCH", json={"paused": True}, params={"revision": stale}, expect=(409,))
        self.life.check("approved", refused.status_code == 409, "a stale revision was taken")
        rival = self._propose({"paused": True}, revision=stale + 1)
        self._approve(self._propose(settings))
        if self._call("GET").json()["revision"] > stale + 1:
            self._approve(rival, becomes="pending")
        self._approve(self._propose({"approval": False}))
        self._call("POST", f"proposals/{rival}/reject", expect=(409,))
        self.life.counts["approvals"] += 1

    def _propose(self, settings, **params):
        """The proposal's number, or None if it would change nothing."""
        before = self._call("GET").json()["revision"]
        number = self._call("PATCH", json=settings, params=params).json().get("proposal")
        if number:
            self._call("POST", f"proposals/{number}/approve", expect=(403,))
        self.life.check("approved", self._call("GET").json()["revision"] == before, "one key made a change")
        return number

    def _approve(self, number, becomes="approved"):
        """A process that is killed after its commit makes the repeat a 409, so the record decides."""
        if number is None:
            return
        self._call("POST", f"proposals/{number}/approve", headers=self.second, expect=(409,))
        (proposal,) = self._call("GET", "proposals", params={"before": number + 1, "limit": 1}).json()[
            "proposals"
        ]
        latest = self._call("GET", "revisions", params={"limit": 2}).json()["revisions"]
        made = sum(revision["proposal"] == number for revision in latest)
        holds = (proposal["status"], made) == (becomes, becomes == "approved")
        self.life.check(
            "approved", holds, f"proposal {number} is {proposal['status']}, with {made} revisions"
        )
