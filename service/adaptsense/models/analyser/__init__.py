"""An analyser beside the lab. See docs/analysers.md.

The lab corrects the analyser (`correction`), whose believed values (`readings`) become labels (`lesson`).
Between lab results, predictions follow its latest values (`follower`).
"""
