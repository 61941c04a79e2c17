-- A study of 12 synthetic images.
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
INSERT INTO "pcsearch_claims" VALUES('old','searched 0','{"machine":"example","process":8916,"started":3614.539999961853,"memory_kills":0}','7979cd17e058440eb600c560010e430d',1798838008);
INSERT INTO "pcsearch_claims" VALUES('old','searched 1','{"machine":"example","process":8916,"started":3614.539999961853,"memory_kills":0}','7979cd17e058440eb600c560010e430d',1798838008);
INSERT INTO "pcsearch_claims" VALUES('old','baseline LeNet-SE, try 0','{"machine":"example","process":8916,"started":3614.539999961853,"memory_kills":0}','',0);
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
INSERT INTO "pcsearch_folds" VALUES('old',0,0,'[[0.904092013835907, 0.09590795636177063], [0.9344404339790344, 0.06555961817502975], [0.6562612056732178, 0.34373876452445984], [0.057930003851652145, 0.9420700073242188], [0.10337179899215698, 0.896628201007843], [0.3181128203868866, 0.6818870902061462]]','{"f1": 1.0, "macro_f1": 1.0, "accuracy": 1.0, "balanced_accuracy": 1.0, "precision": 1.0, "recall": 1.0, "specificity": 1.0, "mcc": 1.0, "auc": 1.0, "log_loss": 0.19025146654354627}',6,2.25655257000198616879e-01);
INSERT INTO "pcsearch_folds" VALUES('old',0,1,'[[0.8945975303649902, 0.10540250688791275], [0.848534882068634, 0.15146516263484955], [0.6904098391532898, 0.3095901608467102], [0.07813253998756409, 0.9218674898147583], [0.021053696051239967, 0.9789463877677917], [0.06891100853681564, 0.9310889840126038]]','{"f1": 1.0, "macro_f1": 1.0, "accuracy": 1.0, "balanced_accuracy": 1.0, "precision": 1.0, "recall": 1.0, "specificity": 1.0, "mcc": 1.0, "auc": 1.0, "log_loss": 0.1366879891719294}',6,6.84752830002253176644e-02);
INSERT INTO "pcsearch_folds" VALUES('old',1,0,'[[0.6217021346092224, 0.3782978653907776], [0.6889234781265259, 0.31107649207115173], [0.5709741115570068, 0.4290258586406708], [0.5373067855834961, 0.4626932442188263], [0.47874343395233154, 0.5212566256523132], [0.5731379389762878, 0.42686206102371216]]','{"f1": 0.75, "macro_f1": 0.625, "accuracy": 0.6666666666666666, "balanced_accuracy": 0.6666666666666666, "precision": 0.6, "recall": 1.0, "specificity": 0.33333333333333337, "mcc": 0.4472135954999579, "auc": 0.8888888888888888, "log_loss": 0.61363813476149}',6,4.45005605000005743931e-01);
INSERT INTO "pcsearch_folds" VALUES('old',1,1,'[[0.49062421917915344, 0.509375810623169], [0.47839295864105225, 0.5216070413589478], [0.38615214824676514, 0.6138477921485901], [0.44755980372428894, 0.5524402260780334], [0.4403894543647766, 0.5596105456352234], [0.46288010478019714, 0.5371199250221252]]','{"f1": 0.0, "macro_f1": 0.3333333333333333, "accuracy": 0.5, "balanced_accuracy": 0.5, "precision": 0.0, "recall": 0.0, "specificity": 1.0, "mcc": 0.0, "auc": 0.6666666666666666, "log_loss": 0.6993969189961015}',6,1.01361988999997265636e-01);
INSERT INTO "pcsearch_folds" VALUES('old',2,0,'[[0.47220659255981445, 0.5277933478355408], [0.4722171127796173, 0.5277828574180603], [0.472076416015625, 0.5279235243797302], [0.4717785716056824, 0.5282214283943176], [0.47191184759140015, 0.5280881524085999], [0.4718805253505707, 0.5281194448471069]]','{"f1": 0.0, "macro_f1": 0.3333333333333333, "accuracy": 0.5, "balanced_accuracy": 0.5, "precision": 0.0, "recall": 0.0, "specificity": 1.0, "mcc": 0.0, "auc": 1.0, "log_loss": 0.6944056800588121}',5,9.41917989998728444334e-02);
INSERT INTO "pcsearch_folds" VALUES('old',2,1,'[[0.5090275406837463, 0.49097251892089844], [0.5091395974159241, 0.4908604323863983], [0.5093827247619629, 0.4906173646450043], [0.5076735019683838, 0.4923265278339386], [0.5078137516975403, 0.49218621850013733], [0.5077813863754272, 0.49221867322921753]]','{"f1": 0.6666666666666666, "macro_f1": 0.3333333333333333, "accuracy": 0.5, "balanced_accuracy": 0.5, "precision": 0.5, "recall": 1.0, "specificity": 0.0, "mcc": 0.0, "auc": 1.0, "log_loss": 0.6918642135106036}',5,4.93181050001112453173e-02);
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
INSERT INTO "pcsearch_studies" VALUES('old','{"format_version": 1, "data": {"path": "/noise", "where": {}, "label": null, "group": null, "positive": null, "pattern": null, "folds": 2, "fold_column": null, "test_fraction": null, "skip_unreadable": false, "same_patients": null}, "space": {"format_version": 1, "hybrids": true, "stage2": {"block": ["D", "M", "T"], "width": [16, 32], "depth": [1]}, "stage3": {"block": ["D", "M", "T"], "width": [16, 32], "depth": {"low": 1, "high": 2, "step": null, "log": false}, "dense_layers": [1, 2]}, "backbones": null, "dropout": {"low": 0.0, "high": 0.3, "step": null, "log": false}, "learning_rate": {"low": 0.0001, "high": 0.01, "step": null, "log": true}, "fine_tune_learning_rate": {"low": 1e-05, "high": 0.0001, "step": null, "log": true}, "clahe": [false, true], "stain_normalisation": [false], "augmentation": ["none", "flips", "flips+rotation"], "class_weights": [false], "test_flips": [false], "image_size": 64, "starts": [], "quick": {"epochs": 2, "fine_tune_epochs": 1, "fine_tune_layers": [0, 1], "batch_size": 16, "schedule": "cosine", "views": 2, "max_gflop": 0.1, "max_predict_gflop": null}, "full": {"epochs": 2, "fine_tune_epochs": 1, "fine_tune_layers": [0, 1], "batch_size": 16, "schedule": "cosine", "views": 2, "max_gflop": 0.1, "max_predict_gflop": null}}, "effort": "quick", "seed": 0, "objective": "f1", "inherited": [], "baselines": ["LeNet-SE"], "pretrain_data": null, "pretrained": [], "weights": null, "outer_fold": null, "fingerprint": {"images": "ebe57dbfcdffe168", "labels": "fe061c06cf3de486", "groups": "8e0b0301e2b318f3", "folds": "ded0a604749fbbba", "positive class": "5feceb66ffc86f38"}, "description": "12 images (6 cancer, 6 normal), no patient grouping (if a patient has several images, scores will be too high)", "check": {"images": 12, "classes": {"cancer": 6, "normal": 6}, "positive": "cancer", "groups": 12, "group_column": null, "copies": 0, "magnifications": {}, "sizes": {"64x64": 12}, "own_folds": false, "locked": 0, "synthetic": false, "usable": true, "problems": []}, "classes": ["cancer", "normal"], "positive": "cancer", "folds": 2, "no_skill_f1": 0.6666666666666666, "synthetic": false, "versions": {"Python": "3.11.7", "pcsearch": "0.1.0", "torch": "2.14.1", "timm": "1.0.32", "optuna": "5.1.0", "scikit-learn": "1.9.1", "numpy": "2.4.6"}}','{"stage2": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [\"D\", \"M\", \"T\", \"other\"]}}", "stage2_width": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [16, 32]}}", "stage3": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [\"D\", \"M\", \"T\", \"other\"]}}", "stage3_width": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [16, 32]}}", "stage3_depth": "{\"name\": \"IntDistribution\", \"attributes\": {\"log\": false, \"step\": 1, \"low\": 1, \"high\": 2}}", "stage3_dense_layers": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [1, 2]}}", "dropout": "{\"name\": \"FloatDistribution\", \"attributes\": {\"step\": null, \"low\": 0.0, \"high\": 0.3, \"log\": false}}", "learning_rate": "{\"name\": \"FloatDistribution\", \"attributes\": {\"step\": null, \"low\": 0.0001, \"high\": 0.01, \"log\": true}}", "fine_tune_layers": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [0, 1]}}", "fine_tune_learning_rate": "{\"name\": \"FloatDistribution\", \"attributes\": {\"step\": null, \"low\": 1e-05, \"high\": 0.0001, \"log\": true}}", "clahe": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [false, true]}}", "augmentation": "{\"name\": \"CategoricalDistribution\", \"attributes\": {\"choices\": [\"none\", \"flips\", \"flips+rotation\"]}}"}');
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
INSERT INTO "study_user_attributes" VALUES(1,1,'data','"12 images (6 cancer, 6 normal), no patient grouping (if a patient has several images, scores will be too high)"');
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
INSERT INTO "trial_intermediate_values" VALUES(4,2,1,0.375,'FINITE');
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
INSERT INTO "trial_system_attributes" VALUES(1,1,'pcsearch:candidate','{"format_version": 1, "network": {"kind": "hybrid", "stage2": {"block": "D", "depth": 12, "width": null}, "stage3": {"block": "D", "depth": 1, "width": null}, "head_width": 256, "dropout": 0.0024082258724883007}, "preprocessing": {"size": 64, "tiles": 1, "stain_normalisation": false, "clahe": {"clip_limit": 2.0, "grid": 8}, "normalise": "imagenet"}, "augmentation": {"flips": true, "rotation": null, "stain": false, "views": 2}, "training": {"phases": [{"epochs": 2, "learning_rate": 0.007680311658391397, "unfreeze": 0}, {"epochs": 1, "learning_rate": 4.24172598820542e-05, "unfreeze": 1}], "batch_size": 16, "schedule": "cosine", "validation_fraction": 0.0, "patience": null}, "class_weights": false, "test_flips": false, "pretrained": null, "decision": null, "seed": 0}');
INSERT INTO "trial_system_attributes" VALUES(2,1,'pcsearch:slot','"searched 0"');
INSERT INTO "trial_system_attributes" VALUES(3,1,'constraints:baseline','0.0');
INSERT INTO "trial_system_attributes" VALUES(4,2,'pcsearch:candidate','{"format_version": 1, "network": {"kind": "hybrid", "stage2": {"block": "D", "depth": 12, "width": null}, "stage3": {"block": "M", "depth": 2, "width": 16}, "head_width": 256, "dropout": 0.01580015262559079}, "preprocessing": {"size": 64, "tiles": 1, "stain_normalisation": false, "clahe": {"clip_limit": 2.0, "grid": 8}, "normalise": "imagenet"}, "augmentation": null, "training": {"phases": [{"epochs": 2, "learning_rate": 0.0007251586410807962, "unfreeze": 0}, {"epochs": 1, "learning_rate": 5.31790255606941e-05, "unfreeze": 1}], "batch_size": 16, "schedule": "cosine", "validation_fraction": 0.0, "patience": null}, "class_weights": false, "test_flips": false, "pretrained": null, "decision": null, "seed": 0}');
INSERT INTO "trial_system_attributes" VALUES(5,2,'pcsearch:slot','"searched 1"');
INSERT INTO "trial_system_attributes" VALUES(6,2,'constraints:baseline','0.0');
INSERT INTO "trial_system_attributes" VALUES(7,3,'pcsearch:candidate','{"format_version": 1, "network": {"kind": "lenet_se", "dropout": 0.0}, "preprocessing": {"size": 64, "tiles": 1, "stain_normalisation": false, "clahe": null, "normalise": "unit"}, "augmentation": {"flips": true, "rotation": [0.0, 160.0], "stain": false, "views": 2}, "training": {"phases": [{"epochs": 2, "learning_rate": 0.001, "unfreeze": 0}], "batch_size": 16, "schedule": "constant", "validation_fraction": 0.25, "patience": 5}, "class_weights": false, "test_flips": false, "pretrained": null, "decision": null, "seed": 0}');
INSERT INTO "trial_system_attributes" VALUES(8,3,'pcsearch:slot','"baseline LeNet-SE, try 0"');
INSERT INTO "trial_system_attributes" VALUES(9,3,'constraints:baseline','1.0');
INSERT INTO "trial_system_attributes" VALUES(10,3,'constraints:no_skill','1.0');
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
INSERT INTO "trial_user_attributes" VALUES(4,1,'parameters','1575106');
INSERT INTO "trial_user_attributes" VALUES(5,1,'gflop','0.00133632');
INSERT INTO "trial_user_attributes" VALUES(6,1,'inference_gflop','0.316294144');
INSERT INTO "trial_user_attributes" VALUES(7,1,'device','"cpu, bfloat16"');
INSERT INTO "trial_user_attributes" VALUES(8,1,'fold_f1','[1.0, 1.0]');
INSERT INTO "trial_user_attributes" VALUES(9,2,'network','"I+D+D+M16x2"');
INSERT INTO "trial_user_attributes" VALUES(10,2,'pretrained','false');
INSERT INTO "trial_user_attributes" VALUES(11,2,'blind','true');
INSERT INTO "trial_user_attributes" VALUES(12,2,'parameters','1865506');
INSERT INTO "trial_user_attributes" VALUES(13,2,'gflop','0.036235776');
INSERT INTO "trial_user_attributes" VALUES(14,2,'inference_gflop','0.316545536');
INSERT INTO "trial_user_attributes" VALUES(15,2,'device','"cpu, bfloat16"');
INSERT INTO "trial_user_attributes" VALUES(16,2,'fold_f1','[0.75, 0.0]');
INSERT INTO "trial_user_attributes" VALUES(17,3,'network','"lenet_se"');
INSERT INTO "trial_user_attributes" VALUES(18,3,'pretrained','false');
INSERT INTO "trial_user_attributes" VALUES(19,3,'baseline','"LeNet-SE"');
INSERT INTO "trial_user_attributes" VALUES(20,3,'source','"Silva et al. 2025"');
INSERT INTO "trial_user_attributes" VALUES(21,3,'published','{"40x": 0.9, "100x": 0.93, "both": 0.82}');
INSERT INTO "trial_user_attributes" VALUES(22,3,'shortened','true');
INSERT INTO "trial_user_attributes" VALUES(23,3,'parameters','337869');
INSERT INTO "trial_user_attributes" VALUES(24,3,'gflop','0.042926064');
INSERT INTO "trial_user_attributes" VALUES(25,3,'inference_gflop','0.007154344');
INSERT INTO "trial_user_attributes" VALUES(26,3,'device','"cpu, bfloat16"');
INSERT INTO "trial_user_attributes" VALUES(27,3,'fold_f1','[0.0, 0.6667]');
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
INSERT INTO "trial_values" VALUES(1,1,0,9.99999999998365307618e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,3.74999999993434807166e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,3.33333333326401970442e-01,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2027-01-01 21:13:27.634194','2027-01-01 21:13:28.075650');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2027-01-01 21:13:28.162900','2027-01-01 21:13:28.822172');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2027-01-01 21:13:28.865508','2027-01-01 21:13:29.124850');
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
COMMIT;
