"""Model-written Japanese names. Nothing is trained on them. DEV has no COCO category, and is for tuning."""


def _names(pairs: str) -> dict[str, str]:
    return dict(pair.strip().rsplit(" ", 1) for pair in pairs.split(","))


TEST = _names(
    """person 人, bicycle 自転車, car 車, motorcycle バイク, airplane 飛行機, bus バス, train 電車,
    truck トラック, boat ボート, traffic light 信号機, fire hydrant 消火栓, stop sign 一時停止の標識,
    parking meter パーキングメーター, bench ベンチ, bird 鳥, cat 猫, dog 犬, horse 馬, sheep 羊, cow 牛,
    elephant 象, bear 熊, zebra シマウマ, giraffe キリン, backpack リュックサック, umbrella 傘,
    handbag ハンドバッグ, tie ネクタイ, suitcase スーツケース, frisbee フリスビー, skis スキー板,
    snowboard スノーボード, sports ball ボール, kite 凧, baseball bat 野球のバット,
    baseball glove 野球のグローブ, skateboard スケートボード, surfboard サーフボード,
    tennis racket テニスラケット, bottle ボトル, wine glass ワイングラス, cup カップ, fork フォーク,
    knife ナイフ, spoon スプーン, bowl ボウル, banana バナナ, apple りんご, sandwich サンドイッチ,
    orange オレンジ, broccoli ブロッコリー, carrot にんじん, hot dog ホットドッグ, pizza ピザ,
    donut ドーナツ, cake ケーキ, chair 椅子, couch ソファ, potted plant 鉢植え, bed ベッド,
    dining table ダイニングテーブル, toilet トイレ, tv テレビ, laptop ノートパソコン, mouse マウス,
    remote リモコン, keyboard キーボード, cell phone 携帯電話, microwave 電子レンジ, oven オーブン,
    toaster トースター, sink シンク, refrigerator 冷蔵庫, book 本, clock 時計, vase 花瓶, scissors はさみ,
    teddy bear テディベア, hair drier ドライヤー, toothbrush 歯ブラシ"""
)
DEV = _names(
    """woman 女性, child 子供, baby 赤ちゃん, face 顔, hair 髪, hand 手, shirt シャツ, jacket ジャケット,
    dress ドレス, pants ズボン, skirt スカート, hat 帽子, helmet ヘルメット, glasses 眼鏡, shoe 靴,
    swimsuit 水着, scarf マフラー, fish 魚, tree 木, flower 花, grass 芝生, rock 岩, mountain 山, cloud 雲,
    wave 波, pool プール, snow 雪, road 道路, sidewalk 歩道, building 建物, tower 塔, bridge 橋, fence 柵,
    window 窓, door ドア, stairs 階段, flag 旗, lamp ランプ, tent テント, statue 彫像, painting 絵画,
    toy おもちゃ, rope ロープ, swing ブランコ, guitar ギター, drum 太鼓, microphone マイク, camera カメラ,
    desk 机, shelf 棚, pillow 枕, blanket 毛布, box 箱, basket かご, plate 皿, wheel 車輪, towel タオル,
    mirror 鏡, curtain カーテン, candle ろうそく, tomato トマト, bread パン, egg 卵, strawberry いちご,
    balloon 風船, bucket バケツ, sunglasses サングラス, newspaper 新聞, napkin ナプキン, necklace ネックレス,
    belt ベルト, sock 靴下, carpet じゅうたん, trash can ゴミ箱, faucet 蛇口, salad サラダ, lemon レモン"""
)
