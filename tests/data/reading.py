import headrace as tf


def drain(session, element, most=1000):
    """The elements, with each error in its place."""
    items = []
    while len(items) < most:
        try:
            items.append(session.run(element))
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            items.append(error)
    return items


def next_of(dataset):
    return dataset.make_one_shot_iterator().get_next()


def read(dataset, most=1000):
    """In a new session, and with arrays as lists."""
    element = next_of(dataset)
    with tf.Session() as session:
        items = drain(session, element, most)
    return tf.nest.map_structure(lambda leaf: leaf.tolist() if hasattr(leaf, "tolist") else leaf, items)
