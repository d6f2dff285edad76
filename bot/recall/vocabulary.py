"""The word lists behind `terms`. They are part of the stored format: a change needs the stored terms made again."""

# Without accents, and leaving out what is a content word in another of these languages ("die", "son", "con").
_STOP_WORDS = """
    a about above after again against all also am an and any are aren as at be because been before being below between
    both but by can cannot could couldn d did didn do does doesn doing don down during each few for from further had
    hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just
    ll m me might more most much must my myself no nor not of off on once only or other our ours ourselves out over re s
    same shall she should shouldn so some such t than that the their theirs them themselves then there these they this
    those through to too under until up us ve very was wasn we were weren what when where which while who whom whose why
    will with would wouldn you your yours yourself yourselves im ive dont didnt doesnt isnt cant thats whats youre
    el la los las un una unos de del que y en es por para se su sus mi mis tu lo como donde cuando cual pero esta
    le les une des du et est je il elle nous vous mon ma mes au aux pas qui quoi ou quand ce cette dans sur avec
    o os um uma da dos das em na nao eu meu minha onde quando qual com di che non per gli della sono
    der dem den ein eine einen und ist ich mein meine wir sie nicht zu mit von auf fur wie wo wann habe het een ik
    и в во не что он на я с со как а то все она так его но да ты к у же вы за бы по мне было вот от меня о из ли или
    был была мы это где когда кто мои моя мое
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

STOP_CHARACTERS = frozenset(
    "的了是在我你他她它们这那哪么什吗呢吧啊呀哦嗯和与及或就都也还又很有不没个些为把被给对从到谁怎私何"
)
"""Chinese and Japanese characters that say nothing alone. They still form pairs with other characters."""

# Each group is a base and the forms that a stemmer cannot trace to it. Forms that are also nouns are left out.
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven, eat ate eaten, fall fell fallen,
    feed fed, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten, get got gotten,
    give gave given, go went gone goes, grow grew grown, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lead led, lend lent, lose lost, make made, mean meant, meet met, pay paid, ride rode ridden,
    run ran, say said, see saw seen, sell sold, send sent, sing sang sung, sit sat, sleep slept, speak spoke spoken,
    spend spent, stand stood, steal stole stolen, swim swam swum, take took taken, teach taught, tell told,
    think thought, throw threw thrown, understand understood, wake woke woken, wear wore worn, win won,
    write wrote written, child children, foot feet, man men, mouse mice, tooth teeth, wife wives, woman women
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
