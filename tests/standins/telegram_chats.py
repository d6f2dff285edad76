"""The people's side of the Telegram stand-in: users, chats, and what they do there."""

import itertools
import re
import time
from collections import defaultdict

BOT = {"id": 7000001, "is_bot": True, "first_name": "Wellkept", "username": "wellkept_bot"}
ANONYMOUS = {"id": 1087968824, "is_bot": True, "first_name": "Group", "username": "GroupAnonymousBot"}
MARKED = re.compile(r"(?P<bot_command>^/\w+(?:@\w+)?)(?![\w/])|(?<![\w/])(?P<mention>@\w{5,})", re.ASCII)


def user(user_id, name, **fields):
    return {"id": user_id, "is_bot": False, "first_name": name, **fields}


def group(chat_id, title="Allotment", **fields):
    return {"id": chat_id, "type": "group" if chat_id > -(10**6) else "supergroup", "title": title, **fields}


def private(person):
    return {"id": person["id"], "type": "private", "first_name": person["first_name"]}


def units(text):
    return len(text.encode("utf-16-le")) // 2


def buttons(message):
    return {key["text"]: key for row in message.get("reply_markup", {}).get("inline_keyboard", ()) for key in row}


def member(person, status):
    fields = {"creator": {"is_anonymous": False}, "kicked": {"until_date": 0}}
    return {"user": person, "status": status, **fields.get(status, {})}


class Chats:
    """Each action returns the message that it made, as the Bot API describes it."""

    def __init__(self, keep):
        self.chats = {}
        """A private chat is here once its person has written, and only then can the bot write to it."""
        self.messages = {}
        """By chat id and message id, as they stand now."""
        self.statuses = {}
        """By chat id and user id. Anyone else is a plain member."""
        self.moved = {}
        self.files = {}
        self._keep = keep
        self._message_ids = defaultdict(lambda: itertools.count(1))
        self._press_ids = itertools.count(time.time_ns())

    def push(self, **update):
        raise NotImplementedError

    def compose(self, sender, chat, topic=None, **fields):
        """A message that no update tells of."""
        self.chats.setdefault(chat["id"], chat)
        message = {"message_id": next(self._message_ids[chat["id"]]), "date": int(time.time()), "from": sender}
        message["chat"] = {key: value for key, value in chat.items() if key != "has_visible_history"}
        if topic:
            created = {"name": f"Topic {topic}", "icon_color": 0}
            opening = {"message_id": topic, "date": 1, "chat": message["chat"], "forum_topic_created": created}
            message |= {"message_thread_id": topic, "is_topic_message": True, "reply_to_message": opening}
        message |= fields
        if self._keep:
            self.messages[chat["id"], message["message_id"]] = message
        return message

    def say(self, sender, text=None, chat=None, *, topic=None, reply_to=None, caption=None, **fields):
        if reply_to:
            fields["reply_to_message"] = {key: value for key, value in reply_to.items() if key != "reply_to_message"}
        words = _words("text", "entities", text) | _words("caption", "caption_entities", caption)
        message = self.compose(sender, chat or private(sender), topic, **(words | fields))
        self.push(message=message)
        return message

    def edit(self, message, text):
        message.pop("entities", None)
        message |= _words("text", "entities", text) | {"edit_date": int(time.time())}
        self.push(edited_message=message)

    def press(self, presser, message, label):
        data = buttons(message)[label]["callback_data"]
        query = {"id": str(next(self._press_ids)), "from": presser, "chat_instance": "1", "message": message}
        self.push(callback_query=query | {"data": data})

    def file(self, content, **fields):
        """The fields that all kinds of file share."""
        file_id = f"file{len(self.files)}"
        self.files[file_id] = content
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(content), **fields}

    def change_bot_status(self, by, chat, old, new):
        self.statuses[chat["id"], BOT["id"]] = new
        change = {"old_chat_member": member(BOT, old), "new_chat_member": member(BOT, new)}
        self.push(my_chat_member={"chat": chat, "from": by, "date": int(time.time()), **change})

    def upgrade(self, by, old, new, notices=("old", "new")):
        self.moved[old["id"]] = new["id"]
        self.chats[new["id"]] = new
        for notice in notices:
            if notice == "old":
                self.say(by, chat=old, migrate_to_chat_id=new["id"])
            else:
                self.say(by, chat=new, migrate_from_chat_id=old["id"])

    def shown(self, chat=None):
        """The bot's messages, oldest first, in the chat of this group or person, or in all."""
        return [
            message
            for (chat_id, _), message in self.messages.items()
            if message["from"] == BOT and (chat is None or chat_id == chat["id"])
        ]

    def texts(self, chat=None):
        return [message["text"] for message in self.shown(chat) if "text" in message]


def _words(text_field, entities_field, text):
    if text is None:
        return {}
    found = [
        {"type": match.lastgroup, "offset": units(text[: match.start()]), "length": len(match[0])}
        for match in MARKED.finditer(text)
    ]
    return {text_field: text} | ({entities_field: found} if found else {})
