package codec

import "github.com/keelson/keelson/internal/kube/model/kind"

// upgrade gives an item that was stored in a former version as if it had been stored in k.
func upgrade(item Item, former *kind.Former, k *kind.Kind) (Item, error) {
	old, obj := former.New(), k.New()
	if err := unmarshal(item.raw, item.Format, old); err != nil {
		return Item{}, err
	}
	if err := former.Upgrade(old, obj); err != nil {
		return Item{}, err
	}
	raw, err := Marshal(obj, Protobuf)
	return Encoded(raw, Protobuf, k), err
}
