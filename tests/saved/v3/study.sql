BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE pcsearch_claims (
	study TEXT NOT NULL, 
	slot TEXT NOT NULL, 
	worker JSON NOT NULL, 
	token TEXT NOT NULL, 
	beat BIGINT NOT NULL, 
	PRIMARY KEY (study, slot)
);
INSERT INTO "pcsearch_claims" VALUES('old','searched 0','{"machine": "host 4026531836", "process": 4882, "started": 5719.02999997139, "memory_kills": 0, "folds": 0, "deaths": 0, "stopped": false, "mark": "/cache/8db04d701d8b49b8a763b780488f8756"}','8db04d701d8b49b8a763b780488f8756',1799079242);
INSERT INTO "pcsearch_claims" VALUES('old','searched 1','{"machine": "host 4026531836", "process": 4882, "started": 5719.02999997139, "memory_kills": 0, "folds": 0, "deaths": 0, "stopped": false, "mark": "/cache/8db04d701d8b49b8a763b780488f8756"}','8db04d701d8b49b8a763b780488f8756',1799079242);
INSERT INTO "pcsearch_claims" VALUES('old','baseline LeNet-SE, try 0','{"machine": "host 4026531836", "process": 4882, "started": 5719.02999997139, "memory_kills": 0, "folds": 0, "deaths": 0, "stopped": true, "mark": "/cache/8db04d701d8b49b8a763b780488f8756"}','',1799079243);
CREATE TABLE pcsearch_cohorts (
	study TEXT NOT NULL, 
	content JSON NOT NULL, 
	PRIMARY KEY (study)
);
INSERT INTO "pcsearch_cohorts" VALUES('old','{"root": "../../noise", "columns": {"image": ["cancer/0.png", "cancer/10.png", "cancer/2.png", "cancer/4.png", "cancer/6.png", "cancer/8.png", "normal/1.png", "normal/11.png", "normal/3.png", "normal/5.png", "normal/7.png", "normal/9.png"], "label": ["cancer", "cancer", "cancer", "cancer", "cancer", "cancer", "normal", "normal", "normal", "normal", "normal", "normal"], "prefix": ["0", "10", "2", "4", "6", "8", "1", "11", "3", "5", "7", "9"]}, "roles": {"label": "label"}, "own": [], "digests": ["c4ac7c68fa4268b20905de5453017f7b", "b441bd65f358a73e8ae5324d06d815dd", "46042f60ac447655dd0c8aac7fbda128", "ff46c79da46089349d8f565a8ceae41b", "c3c858a0138bb43cebbab812a1f36dbe", "38a14b315c4c36aa94263284aaa1acbb", "641577218dfa6af828d5f53d4c09b6b9", "796bc5f01959838f1991dd3cda2d78d2", "d6e9aae9c5d299184b25945f3f4566f4", "6cb004603edd03e0af874e95daf72e16", "2503b7c9f4504a40a1ae65bd97167703", "1725a33325e76945f0702e1faa038772"], "unit": null, "positive": "cancer", "merges": {}, "groups": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11], "locked": [false, false, false, false, false, false, false, false, false, false, false, false], "folds": [1, 1, 1, 0, 0, 0, 0, 1, 0, 0, 1, 1]}');
CREATE TABLE pcsearch_folds (
	study TEXT NOT NULL, 
	trial INTEGER NOT NULL, 
	fold INTEGER NOT NULL, 
	probabilities JSON NOT NULL, 
	metrics JSON NOT NULL, 
	training_images INTEGER NOT NULL, 
	seconds DOUBLE NOT NULL, 
	PRIMARY KEY (study, trial, fold)
);
INSERT INTO "pcsearch_folds" VALUES('old',0,0,'[[0.9999825954437256, 1.7447962818550877e-05], [0.999971866607666, 2.812993261613883e-05], [0.9999942779541016, 5.684797997673741e-06], [0.00016899949696380645, 0.999830961227417], [9.76756273303181e-05, 0.9999023675918579], [3.385538002476096e-05, 0.9999661445617676]]','{"f1": 1.0, "macro_f1": 1.0, "accuracy": 1.0, "balanced_accuracy": 1.0, "precision": 1.0, "recall": 1.0, "specificity": 1.0, "mcc": 1.0, "auc": 1.0, "log_loss": 5.8634467528886795e-05, "recall:0": 1.0, "recall:1": 1.0, "specificity:0": 1.0, "specificity:1": 1.0, "precision:0": 1.0, "precision:1": 1.0, "f1:0": 1.0, "f1:1": 1.0}',6,3.78509539999868138693e-01);
INSERT INTO "pcsearch_folds" VALUES('old',0,1,'[[0.9999923706054688, 7.616697530465899e-06], [0.9999961853027344, 3.869113243126776e-06], [0.9999980926513672, 1.9083211100223707e-06], [3.070960156037472e-05, 0.9999692440032959], [7.268592526088469e-06, 0.9999927282333374], [7.007372460066108e-06, 0.9999929666519165]]','{"f1": 1.0, "macro_f1": 1.0, "accuracy": 1.0, "balanced_accuracy": 1.0, "precision": 1.0, "recall": 1.0, "specificity": 1.0, "mcc": 1.0, "auc": 1.0, "log_loss": 9.735519037954275e-06, "recall:0": 1.0, "recall:1": 1.0, "specificity:0": 1.0, "specificity:1": 1.0, "precision:0": 1.0, "precision:1": 1.0, "f1:0": 1.0, "f1:1": 1.0}',6,1.0172541999963868875e-02);
INSERT INTO "pcsearch_folds" VALUES('old',1,0,'[[0.9098923802375793, 0.09010761231184006], [0.9385591745376587, 0.06144082173705101], [0.9556117057800293, 0.044388268142938614], [0.6007066965103149, 0.39929327368736267], [0.5007786750793457, 0.4992212653160095], [0.49212080240249634, 0.5078792572021484]]','{"f1": 0.75, "macro_f1": 0.625, "accuracy": 0.6666666666666666, "balanced_accuracy": 0.6666666666666666, "precision": 0.6, "recall": 1.0, "specificity": 0.33333333333333337, "mcc": 0.4472135954999579, "auc": 1.0, "log_loss": 0.4155864088766685, "recall:0": 1.0, "recall:1": 0.3333333333333333, "specificity:0": 0.33333333333333337, "specificity:1": 1.0, "precision:0": 0.6, "precision:1": 1.0, "f1:0": 0.75, "f1:1": 0.5}',6,9.81169639999279752373e-02);
INSERT INTO "pcsearch_folds" VALUES('old',1,1,'[[0.7585608959197998, 0.241439089179039], [0.7754042148590088, 0.2245958298444748], [0.7843475341796875, 0.2156524509191513], [0.4018785357475281, 0.5981214642524719], [0.3692871332168579, 0.6307128667831421], [0.3642589747905731, 0.6357410550117493]]','{"f1": 1.0, "macro_f1": 1.0, "accuracy": 1.0, "balanced_accuracy": 1.0, "precision": 1.0, "recall": 1.0, "specificity": 1.0, "mcc": 1.0, "auc": 1.0, "log_loss": 0.3669060046508181, "recall:0": 1.0, "recall:1": 1.0, "specificity:0": 1.0, "specificity:1": 1.0, "precision:0": 1.0, "precision:1": 1.0, "f1:0": 1.0, "f1:1": 1.0}',6,4.58568010008093551732e-02);
INSERT INTO "pcsearch_folds" VALUES('old',2,0,'[[0.47033587098121643, 0.5296640992164612], [0.47033318877220154, 0.5296668410301208], [0.47023528814315796, 0.529764711856842], [0.4705439805984497, 0.5294560790061951], [0.4706592857837677, 0.5293406844139099], [0.47064414620399475, 0.5293557643890381]]','{"f1": 0.0, "macro_f1": 0.3333333333333333, "accuracy": 0.5, "balanced_accuracy": 0.5, "precision": 0.0, "recall": 0.0, "specificity": 1.0, "mcc": 0.0, "auc": 0.0, "log_loss": 0.6952111491081695, "recall:0": 0.0, "recall:1": 1.0, "specificity:0": 1.0, "specificity:1": 0.0, "precision:0": 0.0, "precision:1": 0.5, "f1:0": 0.0, "f1:1": 0.6666666666666666}',5,3.76722280007015797309e-02);
INSERT INTO "pcsearch_folds" VALUES('old',2,1,'[[0.5136125087738037, 0.4863874614238739], [0.5138522982597351, 0.4861477315425873], [0.5138906240463257, 0.4861094057559967], [0.5112877488136292, 0.48871228098869324], [0.5113607048988342, 0.48863929510116577], [0.511185884475708, 0.4888141453266144]]','{"f1": 0.6666666666666666, "macro_f1": 0.3333333333333333, "accuracy": 0.5, "balanced_accuracy": 0.5, "precision": 0.5, "recall": 1.0, "specificity": 0.0, "mcc": 0.0, "auc": 1.0, "log_loss": 0.6909558985425885, "recall:0": 1.0, "recall:1": 0.0, "specificity:0": 0.0, "specificity:1": 1.0, "precision:0": 0.5, "precision:1": 0.0, "f1:0": 0.6666666666666666, "f1:1": 0.0}',5,2.8394523999850207474e-02);
CREATE TABLE pcsearch_images (
	study TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	image TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	label TEXT NOT NULL, 
	group_id INTEGER NOT NULL, 
	fold INTEGER NOT NULL, 
	PRIMARY KEY (study, position)
);
INSERT INTO "pcsearch_images" VALUES('old',0,'cancer/0.png','c4ac7c68fa4268b20905de5453017f7b','cancer',0,1);
INSERT INTO "pcsearch_images" VALUES('old',1,'cancer/10.png','b441bd65f358a73e8ae5324d06d815dd','cancer',1,1);
INSERT INTO "pcsearch_images" VALUES('old',2,'cancer/2.png','46042f60ac447655dd0c8aac7fbda128','cancer',2,1);
INSERT INTO "pcsearch_images" VALUES('old',3,'cancer/4.png','ff46c79da46089349d8f565a8ceae41b','cancer',3,0);
INSERT INTO "pcsearch_images" VALUES('old',4,'cancer/6.png','c3c858a0138bb43cebbab812a1f36dbe','cancer',4,0);
INSERT INTO "pcsearch_images" VALUES('old',5,'cancer/8.png','38a14b315c4c36aa94263284aaa1acbb','cancer',5,0);
INSERT INTO "pcsearch_images" VALUES('old',6,'normal/1.png','641577218dfa6af828d5f53d4c09b6b9','normal',6,0);
INSERT INTO "pcsearch_images" VALUES('old',7,'normal/11.png','796bc5f01959838f1991dd3cda2d78d2','normal',7,1);
INSERT INTO "pcsearch_images" VALUES('old',8,'normal/3.png','d6e9aae9c5d299184b25945f3f4566f4','normal',8,0);
INSERT INTO "pcsearch_images" VALUES('old',9,'normal/5.png','6cb004603edd03e0af874e95daf72e16','normal',9,0);
INSERT INTO "pcsearch_images" VALUES('old',10,'normal/7.png','2503b7c9f4504a40a1ae65bd97167703','normal',10,1);
INSERT INTO "pcsearch_images" VALUES('old',11,'normal/9.png','1725a33325e76945f0702e1faa038772','normal',11,1);
CREATE TABLE pcsearch_studies (
	study TEXT NOT NULL, 
	settings JSON NOT NULL, 
	distributions JSON NOT NULL, 
	PRIMARY KEY (study)
);
INSERT INTO "pcsearch_studies" VALUES('old','{"format_version": 3, "data": {"path": "/data/noise", "where": {}, "image_column": null, "clinical": [], "clinical_id": null, "label": null, "merge": {}, "unit": null, "group": null, "site": null, "positive": null, "pattern": null, "folds": 2, "fold_column": null, "test_fraction": null, "skip_unreadable": false, "same_patients": null}, "space": {"format_version": 3, "dropout": {"low": 0.0, "high": 0.3, "step": null, "log": false}, "learning_rate": {"low": 0.0001, "high": 0.01, "step": null, "log": true}, "fine_tune_learning_rate": {"low": 1e-05, "high": 0.0001, "step": null, "log": true}, "clahe": [false, true], "stain_normalisation": [false], "augmentation": ["none", "flips", "flips+rotation"], "class_weights": [false], "test_flips": [false], "image_size": 64, "starts": [], "anchors": [], "quick": {"epochs": 2, "fine_tune_epochs": 1, "fine_tune_layers": [0, 1], "batch_size": 16, "schedule": "cosine", "views": 2, "crop": 1.0, "max_gflop": 0.1, "max_predict_gflop": null, "skip_heads": []}, "full": {"epochs": 2, "fine_tune_epochs": 1, "fine_tune_layers": [0, 1], "batch_size": 16, "schedule": "cosine", "views": 2, "crop": 1.0, "max_gflop": 0.1, "max_predict_gflop": null, "skip_heads": []}, "hybrids": true, "hybrid_head": ["dense"], "stage2": {"block": ["D", "M", "T"], "width": [16, 32], "depth": [1]}, "stage3": {"block": ["D", "M", "T"], "width": [16, 32], "depth": {"low": 1, "high": 2, "step": null, "log": false}, "dense_layers": [1, 2]}, "backbones": null}, "effort": "quick", "seed": 0, "objective": "f1", "inherited": [], "start_from": null, "forebears": [], "first_read": null, "lock": {"searched": {"digests": ["1725a33325e76945f0702e1faa038772", "2503b7c9f4504a40a1ae65bd97167703", "38a14b315c4c36aa94263284aaa1acbb", "46042f60ac447655dd0c8aac7fbda128", "641577218dfa6af828d5f53d4c09b6b9", "6cb004603edd03e0af874e95daf72e16", "796bc5f01959838f1991dd3cda2d78d2", "b441bd65f358a73e8ae5324d06d815dd", "c3c858a0138bb43cebbab812a1f36dbe", "c4ac7c68fa4268b20905de5453017f7b", "d6e9aae9c5d299184b25945f3f4566f4", "ff46c79da46089349d8f565a8ceae41b"], "ids": {}}, "locked": {"digests": [], "ids": {}}}, "folder": "/data/studies/old", "tables": {}, "stores_cohort": true, "baselines": ["LeNet-SE"], "pretrain_data": null, "pretrained": [], "weights": "/weights", "outer_fold": null, "fingerprint": {"images": "ebe57dbfcdffe168", "labels": "fe061c06cf3de486", "groups": "8e0b0301e2b318f3", "folds": "ded0a604749fbbba", "positive class": "5feceb66ffc86f38"}, "description": "12 images (6 cancer, 6 normal), no patient grouping", "census": {"images": 12, "classes": {"cancer": 6, "normal": 6}, "label_column": "label", "unit": null, "id_role": null, "id_column": null, "sample_ids": [], "glass": [], "group_column": null, "groups": 12, "copies": 0, "magnifications": {}, "sizes": {"64x64": 12}, "own_folds": false, "locked": 0, "left_out": [], "problems": ["Colour alone predicts the label (balanced accuracy 100, chance 50). That can be true biology, or how each class was stained."], "shortcuts": [{"source": "colour", "score": 1.0, "flagged": true, "chance": 0.5, "kind": "colour", "beyond_luck": true}, {"source": "size", "score": 0.5, "flagged": false, "chance": 0.5, "kind": "file", "beyond_luck": false}, {"source": "format", "score": 0.5, "flagged": false, "chance": 0.5, "kind": "file", "beyond_luck": false}]}, "classes": ["cancer", "normal"], "positive": "cancer", "folds": 2, "no_skill_f1": 0.6666666666666666, "synthetic": false, "versions": {"Python": "3.11.7", "pcsearch": "0.3.0", "torch": "2.14.1", "timm": "1.1.0", "optuna": "5.1.0", "scikit-learn": "1.9.1", "numpy": "2.4.6"}}','{"stage2": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [\"D\", \"M\", \"T\", \"other\"]}}", "stage2_width": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [16, 32]}}", "stage3": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [\"D\", \"M\", \"T\", \"other\"]}}", "stage3_width": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [16, 32]}}", "stage3_depth": "{\"name\": \"IntDistribution\", \"attributes\": {\"log\": false, \"step\": 1, \"low\": 1, \"high\": 2}}", "stage3_dense_layers": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [1, 2]}}", "dropout": "{\"name\": \"FloatDistribution\", \"attributes\": {\"step\": null, \"low\": 0.0, \"high\": 0.3, \"log\": false}}", "learning_rate": "{\"name\": \"FloatDistribution\", \"attributes\": {\"step\": null, \"low\": 0.0001, \"high\": 0.01, \"log\": true}}", "fine_tune_layers": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [0, 1]}}", "fine_tune_learning_rate": "{\"name\": \"FloatDistribution\", \"attributes\": {\"step\": null, \"low\": 1e-05, \"high\": 0.0001, \"log\": true}}", "clahe": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [false, true]}}", "augmentation": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [\"none\", \"flips\", \"flips+rotation\"]}}"}');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'old');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["F1 of cancer"]');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'data','"12 images (6 cancer, 6 normal), no patient grouping"');
INSERT INTO "study_user_attributes" VALUES(2,1,'effort','"quick"');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_intermediate_values" VALUES(1,1,0,1.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,1,1.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,2,0,0.75,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,2,1,0.875,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(5,3,0,0.0,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(6,3,1,3.33333333333333314829e-01,'FINITE');
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'stage2',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["D", "M", "T", "other"]}}');
INSERT INTO "trial_params" VALUES(2,1,'stage3',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["D", "M", "T", "other"]}}');
INSERT INTO "trial_params" VALUES(3,1,'stage3_dense_layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 2]}}');
INSERT INTO "trial_params" VALUES(4,1,'dropout',2.40822587248830074016e-03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.3, "log": false}}');
INSERT INTO "trial_params" VALUES(5,1,'learning_rate',7.68031165839139738638e-03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(6,1,'fine_tune_layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}');
INSERT INTO "trial_params" VALUES(7,1,'fine_tune_learning_rate',4.24172598820542e-05,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-05, "high": 0.0001, "log": true}}');
INSERT INTO "trial_params" VALUES(8,1,'augmentation',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "flips", "flips+rotation"]}}');
INSERT INTO "trial_params" VALUES(9,1,'clahe',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(10,2,'stage2',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["D", "M", "T", "other"]}}');
INSERT INTO "trial_params" VALUES(11,2,'stage3',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["D", "M", "T", "other"]}}');
INSERT INTO "trial_params" VALUES(12,2,'stage3_width',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [16, 32]}}');
INSERT INTO "trial_params" VALUES(13,2,'stage3_depth',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(14,2,'dropout',1.58001526255907888407e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.3, "log": false}}');
INSERT INTO "trial_params" VALUES(15,2,'learning_rate',7.25158641080796248674e-04,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(16,2,'fine_tune_layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0, 1]}}');
INSERT INTO "trial_params" VALUES(17,2,'fine_tune_learning_rate',5.31790255606941e-05,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 1e-05, "high": 0.0001, "log": true}}');
INSERT INTO "trial_params" VALUES(18,2,'augmentation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "flips", "flips+rotation"]}}');
INSERT INTO "trial_params" VALUES(19,2,'clahe',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(20,3,'stage2',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["D", "M", "T", "other"]}}');
INSERT INTO "trial_params" VALUES(21,3,'stage3',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["D", "M", "T", "other"]}}');
INSERT INTO "trial_params" VALUES(22,3,'dropout',0.0,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0, "high": 0.3, "log": false}}');
INSERT INTO "trial_params" VALUES(23,3,'clahe',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(24,3,'augmentation',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "flips", "flips+rotation"]}}');
INSERT INTO "trial_params" VALUES(25,3,'learning_rate',0.001,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.0001, "high": 0.01, "log": true}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'pcsearch:candidate','{"format_version": 3, "network": {"kind": "hybrid", "stage2": {"block": "D", "depth": 12, "width": null}, "stage3": {"block": "D", "depth": 1, "width": null}, "head_width": 256, "dropout": 0.0024082258724883007, "ridge": null}, "preprocessing": {"size": 64, "tiles": 1, "stain_normalisation": false, "clahe": {"clip_limit": 2.0, "grid": 8}, "normalise": "imagenet"}, "augmentation": {"flips": true, "rotation": null, "stain": false, "views": 2}, "training": {"phases": [{"epochs": 2, "learning_rate": 0.007680311658391397, "unfreeze": 0}, {"epochs": 1, "learning_rate": 4.24172598820542e-05, "unfreeze": 1}], "batch_size": 16, "schedule": "cosine", "crop": 1.0, "validation_fraction": 0.0, "patience": null}, "class_weights": false, "test_flips": false, "pretrained": null, "decision": null, "seed": 0, "task": null}');
INSERT INTO "trial_system_attributes" VALUES(2,1,'pcsearch:slot','"searched 0"');
INSERT INTO "trial_system_attributes" VALUES(3,1,'constraints:baseline','0.0');
INSERT INTO "trial_system_attributes" VALUES(4,1,'constraints','[0.0]');
INSERT INTO "trial_system_attributes" VALUES(5,2,'pcsearch:candidate','{"format_version": 3, "network": {"kind": "hybrid", "stage2": {"block": "D", "depth": 12, "width": null}, "stage3": {"block": "M", "depth": 2, "width": 16}, "head_width": 256, "dropout": 0.01580015262559079, "ridge": null}, "preprocessing": {"size": 64, "tiles": 1, "stain_normalisation": false, "clahe": {"clip_limit": 2.0, "grid": 8}, "normalise": "imagenet"}, "augmentation": null, "training": {"phases": [{"epochs": 2, "learning_rate": 0.0007251586410807962, "unfreeze": 0}, {"epochs": 1, "learning_rate": 5.31790255606941e-05, "unfreeze": 1}], "batch_size": 16, "schedule": "cosine", "crop": 1.0, "validation_fraction": 0.0, "patience": null}, "class_weights": false, "test_flips": false, "pretrained": null, "decision": null, "seed": 0, "task": null}');
INSERT INTO "trial_system_attributes" VALUES(6,2,'pcsearch:slot','"searched 1"');
INSERT INTO "trial_system_attributes" VALUES(7,2,'constraints:baseline','0.0');
INSERT INTO "trial_system_attributes" VALUES(8,2,'constraints','[0.0]');
INSERT INTO "trial_system_attributes" VALUES(9,3,'pcsearch:candidate','{"format_version": 3, "network": {"kind": "lenet_se", "dropout": 0.0}, "preprocessing": {"size": 64, "tiles": 1, "stain_normalisation": false, "clahe": null, "normalise": "unit"}, "augmentation": {"flips": true, "rotation": [0.0, 160.0], "stain": false, "views": 2}, "training": {"phases": [{"epochs": 2, "learning_rate": 0.001, "unfreeze": 0}], "batch_size": 16, "schedule": "constant", "crop": 1.0, "validation_fraction": 0.25, "patience": 5}, "class_weights": false, "test_flips": false, "pretrained": null, "decision": null, "seed": 0, "task": null}');
INSERT INTO "trial_system_attributes" VALUES(10,3,'pcsearch:slot','"baseline LeNet-SE, try 0"');
INSERT INTO "trial_system_attributes" VALUES(11,3,'constraints:baseline','1.0');
INSERT INTO "trial_system_attributes" VALUES(12,3,'constraints','[1.0]');
INSERT INTO "trial_system_attributes" VALUES(13,3,'constraints:no_skill','1.0');
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'network','"I+D+D+D1"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'pretrained','false');
INSERT INTO "trial_user_attributes" VALUES(3,1,'blind','true');
INSERT INTO "trial_user_attributes" VALUES(4,1,'anchor','false');
INSERT INTO "trial_user_attributes" VALUES(5,1,'device','"cpu, float32"');
INSERT INTO "trial_user_attributes" VALUES(6,1,'parameters','1575106');
INSERT INTO "trial_user_attributes" VALUES(7,1,'gflop','0.00133632');
INSERT INTO "trial_user_attributes" VALUES(8,1,'inference_gflop','0.316294144');
INSERT INTO "trial_user_attributes" VALUES(9,1,'fold_f1','[1.0, 1.0]');
INSERT INTO "trial_user_attributes" VALUES(10,2,'network','"I+D+D+M16x2"');
INSERT INTO "trial_user_attributes" VALUES(11,2,'pretrained','false');
INSERT INTO "trial_user_attributes" VALUES(12,2,'blind','true');
INSERT INTO "trial_user_attributes" VALUES(13,2,'anchor','false');
INSERT INTO "trial_user_attributes" VALUES(14,2,'device','"cpu, float32"');
INSERT INTO "trial_user_attributes" VALUES(15,2,'parameters','1865506');
INSERT INTO "trial_user_attributes" VALUES(16,2,'gflop','0.036235776');
INSERT INTO "trial_user_attributes" VALUES(17,2,'inference_gflop','0.316545536');
INSERT INTO "trial_user_attributes" VALUES(18,2,'fold_f1','[0.75, 1.0]');
INSERT INTO "trial_user_attributes" VALUES(19,3,'network','"lenet_se"');
INSERT INTO "trial_user_attributes" VALUES(20,3,'pretrained','false');
INSERT INTO "trial_user_attributes" VALUES(21,3,'baseline','"LeNet-SE"');
INSERT INTO "trial_user_attributes" VALUES(22,3,'source','"Silva et al. 2025"');
INSERT INTO "trial_user_attributes" VALUES(23,3,'published','{"40x": 0.9, "100x": 0.93, "both": 0.82}');
INSERT INTO "trial_user_attributes" VALUES(24,3,'shortened','true');
INSERT INTO "trial_user_attributes" VALUES(25,3,'device','"cpu, float32"');
INSERT INTO "trial_user_attributes" VALUES(26,3,'parameters','337869');
INSERT INTO "trial_user_attributes" VALUES(27,3,'gflop','0.042926064');
INSERT INTO "trial_user_attributes" VALUES(28,3,'inference_gflop','0.007154344');
INSERT INTO "trial_user_attributes" VALUES(29,3,'fold_f1','[0.0, 0.6667]');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,9.99999999999999666933e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,8.74999999996087574061e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,3.33333333326402470042e-01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-04 16:14:02.310997','2027-01-04 16:14:02.764961');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-04 16:14:02.803399','2027-01-04 16:14:02.998154');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2027-01-04 16:14:03.021306','2027-01-04 16:14:03.136600');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
CREATE TRIGGER pcsearch_keep_the_original BEFORE DELETE ON studies
    WHEN old.study_name IN (SELECT study FROM pcsearch_studies) AND EXISTS (
    SELECT DISTINCT study_name FROM studies
    JOIN trials USING (study_id) JOIN trial_system_attributes USING (trial_id)
    WHERE key = 'pcsearch:slot' AND study_name NOT IN (SELECT study FROM pcsearch_studies)
)
    BEGIN SELECT RAISE(ABORT, 'A pcsearch study cannot be renamed.'); END;
COMMIT;
