SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
CREATE SCHEMA shadowlane;
CREATE TYPE shadowlane.procrastinate_job_event_type AS ENUM (
    'deferred',
    'started',
    'deferred_for_retry',
    'failed',
    'succeeded',
    'cancelled',
    'abort_requested',
    'aborted',
    'scheduled',
    'retried'
);
CREATE TYPE shadowlane.procrastinate_job_status AS ENUM (
    'todo',
    'doing',
    'succeeded',
    'failed',
    'cancelled',
    'aborting',
    'aborted'
);
CREATE TYPE shadowlane.procrastinate_job_to_defer_v1 AS (
	queue_name character varying,
	task_name character varying,
	priority integer,
	lock text,
	queueing_lock text,
	args jsonb,
	scheduled_at timestamp with time zone
);
CREATE FUNCTION shadowlane.procrastinate_cancel_job_v1(job_id bigint, abort boolean, delete_job boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status = 'todo'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        IF abort THEN
            UPDATE procrastinate_jobs
            SET abort_requested = true,
                status = CASE status
                    WHEN 'todo' THEN 'cancelled'::procrastinate_job_status ELSE status
                END
            WHERE id = job_id AND status IN ('todo', 'doing')
            RETURNING id INTO _job_id;
        ELSE
            UPDATE procrastinate_jobs
            SET status = 'cancelled'::procrastinate_job_status
            WHERE id = job_id AND status = 'todo'
            RETURNING id INTO _job_id;
        END IF;
    END IF;
    RETURN _job_id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_defer_jobs_v1(jobs shadowlane.procrastinate_job_to_defer_v1[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    job_ids bigint[];
BEGIN
    WITH inserted_jobs AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)
        SELECT (job).queue_name,
               (job).task_name,
               (job).priority,
               (job).lock,
               (job).queueing_lock,
               (job).args,
               (job).scheduled_at
        FROM unnest(jobs) AS job
        RETURNING id
    )
    SELECT array_agg(id) FROM inserted_jobs INTO job_ids;
    RETURN job_ids;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_defer_periodic_job_v2(_queue_name character varying, _lock character varying, _queueing_lock character varying, _task_name character varying, _priority integer, _periodic_id character varying, _defer_timestamp bigint, _args jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
	_job_id bigint;
	_defer_id bigint;
BEGIN
    INSERT
        INTO procrastinate_periodic_defers (task_name, periodic_id, defer_timestamp)
        VALUES (_task_name, _periodic_id, _defer_timestamp)
        ON CONFLICT DO NOTHING
        RETURNING id into _defer_id;
    IF _defer_id IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE procrastinate_periodic_defers
        SET job_id = (
            SELECT COALESCE((
                SELECT unnest(procrastinate_defer_jobs_v1(
                    ARRAY[
                        ROW(
                            _queue_name,
                            _task_name,
                            _priority,
                            _lock,
                            _queueing_lock,
                            _args,
                            NULL::timestamptz
                        )
                    ]::procrastinate_job_to_defer_v1[]
                ))
            ), NULL)
        )
        WHERE id = _defer_id
        RETURNING job_id INTO _job_id;
    DELETE
        FROM procrastinate_periodic_defers
        USING (
            SELECT id
            FROM procrastinate_periodic_defers
            WHERE procrastinate_periodic_defers.task_name = _task_name
            AND procrastinate_periodic_defers.periodic_id = _periodic_id
            AND procrastinate_periodic_defers.defer_timestamp < _defer_timestamp
            ORDER BY id
            FOR UPDATE
        ) to_delete
        WHERE procrastinate_periodic_defers.id = to_delete.id;
    RETURN _job_id;
END;
$$;
CREATE TABLE shadowlane.procrastinate_jobs (
    id bigint NOT NULL,
    queue_name character varying(128) NOT NULL,
    task_name character varying(128) NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    lock text,
    queueing_lock text,
    args jsonb DEFAULT '{}'::jsonb NOT NULL,
    status shadowlane.procrastinate_job_status DEFAULT 'todo'::shadowlane.procrastinate_job_status NOT NULL,
    scheduled_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    abort_requested boolean DEFAULT false NOT NULL,
    worker_id bigint,
    CONSTRAINT check_not_todo_abort_requested CHECK ((NOT ((status = 'todo'::shadowlane.procrastinate_job_status) AND (abort_requested = true))))
);
CREATE FUNCTION shadowlane.procrastinate_fetch_job_v2(target_queue_names character varying[], p_worker_id bigint) RETURNS shadowlane.procrastinate_jobs
    LANGUAGE plpgsql
    AS $$
DECLARE
	found_jobs procrastinate_jobs;
BEGIN
    WITH candidate AS (
        SELECT jobs.*
            FROM procrastinate_jobs AS jobs
            WHERE
                -- reject the job if its lock has earlier or higher priority jobs
                NOT EXISTS (
                    SELECT 1
                        FROM procrastinate_jobs AS other_jobs
                        WHERE
                            jobs.lock IS NOT NULL
                            AND other_jobs.lock = jobs.lock
                            AND (
                                -- job with same lock is already running
                                other_jobs.status = 'doing'
                                OR
                                -- job with same lock is waiting and has higher priority (or same priority but was queued first)
                                (
                                    other_jobs.status = 'todo'
                                    AND (
                                        other_jobs.priority > jobs.priority
                                        OR (
                                        other_jobs.priority = jobs.priority
                                        AND other_jobs.id < jobs.id
                                        )
                                    )
                                )
                            )
                )
                AND jobs.status = 'todo'
                AND (target_queue_names IS NULL OR jobs.queue_name = ANY( target_queue_names ))
                AND (jobs.scheduled_at IS NULL OR jobs.scheduled_at <= now())
            ORDER BY jobs.priority DESC, jobs.id ASC LIMIT 1
            FOR UPDATE OF jobs SKIP LOCKED
    )
    UPDATE procrastinate_jobs
        SET status = 'doing', worker_id = p_worker_id
        FROM candidate
        WHERE procrastinate_jobs.id = candidate.id
        RETURNING procrastinate_jobs.* INTO found_jobs;
 RETURN found_jobs;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_finish_job_v1(job_id bigint, end_status shadowlane.procrastinate_job_status, delete_job boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF end_status NOT IN ('succeeded', 'failed', 'aborted') THEN
        RAISE 'End status should be either "succeeded", "failed" or "aborted" (job id: %)', job_id;
    END IF;
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = end_status,
            abort_requested = false,
            attempts = CASE status
                WHEN 'doing' THEN attempts + 1 ELSE attempts
            END
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" or "todo" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_notify_queue_abort_job_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'abort_job_requested', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_notify_queue_job_inserted_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'job_inserted', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_prune_stalled_workers_v1(seconds_since_heartbeat double precision) RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM procrastinate_workers
    WHERE last_heartbeat < NOW() - (seconds_since_heartbeat || 'SECOND')::INTERVAL
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_register_worker_v1() RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    INSERT INTO procrastinate_workers DEFAULT VALUES
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_retry_job_v1(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
BEGIN
    SELECT abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status = 'doing'
    FOR UPDATE
    INTO _abort_requested;
    IF _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_retry_job_v2(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
    _current_status procrastinate_job_status;
BEGIN
    SELECT status, abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status IN ('doing', 'failed')
    FOR UPDATE
    INTO _current_status, _abort_requested;
    IF _current_status = 'doing' AND _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status IN ('doing', 'failed')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or has an invalid status to retry (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_abort_requested_events_procedure_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'abort_requested'::procrastinate_job_event_type);
    RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_function_scheduled_events_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type, at)
        VALUES (NEW.id, 'scheduled'::procrastinate_job_event_type, NEW.scheduled_at);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_function_status_events_insert_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'deferred'::procrastinate_job_event_type);
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_trigger_function_status_events_update_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH t AS (
        SELECT CASE
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND NEW.status = 'doing'::procrastinate_job_status
                THEN 'started'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'deferred_for_retry'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'failed'::procrastinate_job_status
                THEN 'failed'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'succeeded'::procrastinate_job_status
                THEN 'succeeded'::procrastinate_job_event_type
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND (
                    NEW.status = 'cancelled'::procrastinate_job_status
                    OR NEW.status = 'failed'::procrastinate_job_status
                    OR NEW.status = 'succeeded'::procrastinate_job_status
                )
                THEN 'cancelled'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'aborted'::procrastinate_job_status
                THEN 'aborted'::procrastinate_job_event_type
            WHEN OLD.status = 'failed'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'retried'::procrastinate_job_event_type
            ELSE NULL
        END as event_type
    )
    INSERT INTO procrastinate_events(job_id, type)
        SELECT NEW.id, t.event_type
        FROM t
        WHERE t.event_type IS NOT NULL;
	RETURN NEW;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_unlink_periodic_defers_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_periodic_defers
    SET job_id = NULL
    WHERE job_id = OLD.id;
    RETURN OLD;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_unregister_worker_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM procrastinate_workers
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION shadowlane.procrastinate_update_heartbeat_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE procrastinate_workers
    SET last_heartbeat = NOW()
    WHERE id = worker_id;
END;
$$;
CREATE TABLE shadowlane.procrastinate_events (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    type shadowlane.procrastinate_job_event_type,
    at timestamp with time zone DEFAULT now()
);
CREATE SEQUENCE shadowlane.procrastinate_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.procrastinate_events_id_seq OWNED BY shadowlane.procrastinate_events.id;
CREATE SEQUENCE shadowlane.procrastinate_jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.procrastinate_jobs_id_seq OWNED BY shadowlane.procrastinate_jobs.id;
CREATE TABLE shadowlane.procrastinate_periodic_defers (
    id bigint NOT NULL,
    task_name character varying(128) NOT NULL,
    defer_timestamp bigint,
    job_id bigint,
    periodic_id character varying(128) DEFAULT ''::character varying NOT NULL
);
CREATE SEQUENCE shadowlane.procrastinate_periodic_defers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.procrastinate_periodic_defers_id_seq OWNED BY shadowlane.procrastinate_periodic_defers.id;
CREATE TABLE shadowlane.procrastinate_workers (
    id bigint NOT NULL,
    last_heartbeat timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE shadowlane.procrastinate_workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME shadowlane.procrastinate_workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE shadowlane.shadowlane_annotations (
    key bigint NOT NULL,
    kind text NOT NULL,
    "position" integer NOT NULL,
    experiment text NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_bodies (
    key bigint NOT NULL,
    body bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_changes (
    experiment text NOT NULL,
    part text NOT NULL,
    chunk bigint NOT NULL,
    stamp bigint NOT NULL
);
CREATE TABLE shadowlane.shadowlane_experiments (
    name text NOT NULL,
    paused boolean NOT NULL,
    retention_days double precision,
    outcomes bytea
);
CREATE TABLE shadowlane.shadowlane_forgotten (
    subject text NOT NULL,
    "time" double precision NOT NULL
);
CREATE TABLE shadowlane.shadowlane_format (
    version integer NOT NULL,
    salt bytea NOT NULL,
    keys text NOT NULL,
    pepper bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_job_ends (
    experiment text NOT NULL,
    process text NOT NULL,
    how text NOT NULL,
    jobs bigint NOT NULL
);
CREATE TABLE shadowlane.shadowlane_jobs (
    key bigint NOT NULL,
    experiment text NOT NULL,
    queue text NOT NULL,
    process text NOT NULL,
    "time" double precision NOT NULL,
    subject text,
    last_tried boolean NOT NULL,
    payload bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_judgements (
    key bigint NOT NULL,
    digest text NOT NULL,
    reply bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_processes (
    experiment text NOT NULL,
    id bytea NOT NULL,
    state bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_rates (
    experiment text NOT NULL,
    setting bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_records (
    key bigint NOT NULL,
    experiment text NOT NULL,
    id bytea NOT NULL,
    "time" double precision NOT NULL,
    subject text,
    request_id text,
    outline bytea NOT NULL
);
CREATE SEQUENCE shadowlane.shadowlane_records_key_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE shadowlane.shadowlane_records_key_seq OWNED BY shadowlane.shadowlane_records.key;
CREATE TABLE shadowlane.shadowlane_scores (
    key bigint NOT NULL,
    judge bytea NOT NULL,
    card bytea NOT NULL
);
CREATE TABLE shadowlane.shadowlane_spend (
    experiment text NOT NULL,
    day text NOT NULL,
    process text NOT NULL,
    usd double precision NOT NULL
);
CREATE TABLE shadowlane.shadowlane_watch (
    experiment text NOT NULL,
    name text NOT NULL,
    value bytea NOT NULL
);
ALTER TABLE ONLY shadowlane.procrastinate_events ALTER COLUMN id SET DEFAULT nextval('shadowlane.procrastinate_events_id_seq'::regclass);
ALTER TABLE ONLY shadowlane.procrastinate_jobs ALTER COLUMN id SET DEFAULT nextval('shadowlane.procrastinate_jobs_id_seq'::regclass);
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers ALTER COLUMN id SET DEFAULT nextval('shadowlane.procrastinate_periodic_defers_id_seq'::regclass);
ALTER TABLE ONLY shadowlane.shadowlane_records ALTER COLUMN key SET DEFAULT nextval('shadowlane.shadowlane_records_key_seq'::regclass);
INSERT INTO shadowlane.procrastinate_events VALUES (1, 1, 'deferred', '2027-01-01 02:27:01.206734+00');
INSERT INTO shadowlane.procrastinate_events VALUES (2, 2, 'deferred', '2027-01-01 02:27:01.206734+00');
INSERT INTO shadowlane.procrastinate_events VALUES (3, 3, 'deferred', '2027-01-01 02:27:02.483283+00');
INSERT INTO shadowlane.procrastinate_events VALUES (4, 4, 'deferred', '2027-01-01 02:27:02.483283+00');
INSERT INTO shadowlane.procrastinate_events VALUES (5, 5, 'deferred', '2027-01-01 02:27:06.387335+00');
INSERT INTO shadowlane.procrastinate_events VALUES (6, 6, 'deferred', '2027-01-01 02:27:06.387335+00');
INSERT INTO shadowlane.procrastinate_jobs VALUES (1, '440c314f9f1d9cc21de063e33d3f604c', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (2, '440c314f9f1d9cc21de063e33d3f604c', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (3, '6e2dd5ec33f6821dd6c20e893a03ddc9', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (4, '6e2dd5ec33f6821dd6c20e893a03ddc9', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (5, '892e3b221b2288d1455df2fffd3f744a', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.procrastinate_jobs VALUES (6, '892e3b221b2288d1455df2fffd3f744a', 'shadowlane', 0, NULL, NULL, '{}', 'todo', NULL, 0, false, NULL);
INSERT INTO shadowlane.shadowlane_annotations VALUES (1, 'explanations', 0, 'watched', '\x006563386666623932f2e5995cc1c1b3362908e18d6d3dfcd71557705b4339b94b8abbe2937bc335f40bb28836fee50adcdf206c848e6038b777cff79ef0612f62e45a16bfebd8dc6b95faa13bf8a2717bad76b8866005512b2505cca76425affc3d38e80dc9ce6cf717021c83f985daedfce006b5471223');
INSERT INTO shadowlane.shadowlane_annotations VALUES (1, 'explanations', 1, 'watched', '\x006563386666623932a4abc60866d4b63a34198b510a8e91bed70f461580facfa20538ecc1034a3ff0fff32b12e7b7dba644a097f71abb4bf8763cffc2d9a846ddcfbe9726dbe7a84a5898e1cbef8d5472bd586017a5a6f78802dfe6698cab4ee146838709a2d0ad16a76817669b370c2e4f8db28b01316a24a3dc6a95cb995372a656727a3f3320b684f61b8210a9868560bc37e85063c678d48d0395f1b92e574dc97c818e9427692610d90d7d4598c8ed04c52d4e216487973c438612f003');
INSERT INTO shadowlane.shadowlane_annotations VALUES (1, 'explanations', 2, 'watched', '\x006563386666623932e8616f676d19891dfe0d9ddf4a0a7fec3953b7fb10eb3806fe69ab455e474dddf49077298fae920366f89d33ef695598f4e38d9ce9acf68fa5e99bebbeb415a7384ca6d4422d2575b8e8612e66a4b29f46fc0aebbaa9a0248561b395901c1279676b13dd2dd94f109f985c39f610d9');
INSERT INTO shadowlane.shadowlane_annotations VALUES (4, 'explanations', 0, 'watched', '\x006563386666623932164b695c4d9fa45fbad2df3b24cc0d289f8364e872f0653063e99edbef3cd2fdad1d8d331d12aabd0df5471b8f6ab386ed0713e91e44b916d02504fc110f7ab9bc8ba453bc19e0db5e99f8bc1bf5e86ee82044228b661170a505feb75ea7584d60df800f4a5394c268acb029d3cb99');
INSERT INTO shadowlane.shadowlane_annotations VALUES (4, 'explanations', 2, 'watched', '\x0065633866666239324be9a9b0b5b65f260f59e4f4331b9a7cf16fe23c6b402d88b9d2615f7127e9b6edbc837fb40581095777d293237f48983e825d4d811de249f9e0dddaf7a182c6c60e9ce8ee110fae7407fcacc640c991bb18ae92ed0ad803e83d9a1bd1e41da97b9bb5aa1364e8e96210a0e804fe5d');
INSERT INTO shadowlane.shadowlane_annotations VALUES (6, 'explanations', 0, 'watched', '\x00656338666662393261e5168062f89ecdc38847f32b3171e79e8352d2d5fce511f54b77b7534775f685ef7cd20dcb943cd430463279890c3c1619f69c7a263043b683b6d85fa2b03c8d76ee0d3e9f55901b464ec68491438ebfc2e52b5c2ead39f081b6c3ed9d51f0e9c286bd90bf286362fd37d35cd2ac');
INSERT INTO shadowlane.shadowlane_annotations VALUES (6, 'explanations', 2, 'watched', '\x00656338666662393236424958fb9ab7fc6b84b0af820888c8284cf5aca9c8ce5ecd0a9631fb91ad69eeacc62c71751fa15a27b9017c8c521cf2df923dc91ed1a1f6f65028d79a90afae36565791009c14c3472b9f33f698305b04ebdde5bef9bc1aedaad0179809319cac64aaf5b14df23e2eebb5942670');
INSERT INTO shadowlane.shadowlane_annotations VALUES (3, 'explanations', 0, 'watched', '\x0065633866666239326484ffe2a22627fa75d8cbdd08c31170a1756f4b6747998e74b9160d785103b8e39724805899412876c2932177af8c87917e497acc6a8145722b089264f5ea9cc78bab821870641f1bc0ac400b58a532c2246b22d1914999ee6ed3069a783c91f053a62ed7943d0172b92c15dfbd55');
INSERT INTO shadowlane.shadowlane_annotations VALUES (3, 'explanations', 2, 'watched', '\x006563386666623932965effbb81bc2e850791bf8b11ba979a740826e17a9b835628d7e99ccc5050ce3b53d3ea8b9478e8fca6b516cb552b34f2e8a88fdee6e2ee728c6d281e64032f0839ced8b30ca19255c49f92be90621cec29dbb837ce0ebaaa34421d7f96ce069635a4ae0cc1f723e107ac67245ad9');
INSERT INTO shadowlane.shadowlane_annotations VALUES (5, 'explanations', 0, 'watched', '\x006563386666623932e3553751a40fc77679bd1c5952d1e4d48f37687760fc850b3b9c4f1e523401bb38949ab3f8c1fc4936e1ded5998c9ea158aa1ac02050dfe67fb3ddad1ecaa13df939df991cd2755f48cf425eda41e35e0c2c0a85b411092c8391227eec5035c1c46244481bf1c0bd3dba2461d9b027');
INSERT INTO shadowlane.shadowlane_annotations VALUES (5, 'explanations', 2, 'watched', '\x006563386666623932a557062ba4c4088a9ae5e0f56ba61bb9a9ed6cf96a244a1b885f6b9b474581f535edfaa08cf2bdf73cfb263e921a13088c2ec635929e6260203b10448bd94abc690ee9033ecdc81c19901d5030d36fcf6e62f117ac80495eb69afd7af57832d45d6f9095a2d1ce9e5fea62d1043683');
INSERT INTO shadowlane.shadowlane_annotations VALUES (8, 'explanations', 0, 'watched', '\x006563386666623932620804160ee8ffc58e37ffdee3611f2b6f66578fab99ae2ff2939c2b0e5d6c336594914fadde51f4556b8347814ba1acef20d54a69054f745c5cba1e42afdefe74cffc381e16fc1cf9a63449514cb3623f668b76518961ad8f618f95a096833d4c20a205e7b4162e5ade113ab2d3d0');
INSERT INTO shadowlane.shadowlane_annotations VALUES (8, 'explanations', 2, 'watched', '\x0065633866666239324a851cd5e12f2f80a0fdb7eb096be703cad7bb43c3276aecd2d894ef0047c99af656f17c58aadda37c722bef8018036a65211a9c4dbe9f932ed4d3548b15a347d349f3c642ad560452caab3319e55094557f5a45be42a3ff6d19eda950a976302f7492c33708de69760aafed5f276f');
INSERT INTO shadowlane.shadowlane_annotations VALUES (7, 'explanations', 0, 'watched', '\x006563386666623932c64f85c22bbbbdae35b6de61d640ac8ac9a6b7afda76159ef9fc867492382582047761fee3be3fceabadaf5374cc71bff90bc190a0d46f9094a12f69d39dc527e95dfa57d5d67c7bad8aa3715f257fc292d1febc3195a88a04dea8de8c6bc2b2fece1b862aa6ca1d157399c0a026c2');
INSERT INTO shadowlane.shadowlane_annotations VALUES (7, 'explanations', 2, 'watched', '\x0065633866666239326d1f01374e6b541b81dfad9b27be93079c91e4fa41d0580545f39605f93d6de37cb186a6441da826c9690844110e8e70a56933c3f41d11104f19fefea1ac47ac87c286f7c4af3489c6ead95d2d01f9cb029b7c60a21c83d04273e6cf81a46b58b6c832281ad50e0c95c9a34ecd804c');
INSERT INTO shadowlane.shadowlane_annotations VALUES (2, 'explanations', 0, 'watched', '\x006563386666623932c275524c7d63e7df5a45672baf2e6f382c841ef0860a410130636a0113b5253e3ca8dd4794ffe551f98ced4e545fb6fece53dd80c172026d1ddae75b46e0b1ed9d112d421e58fef710c858c0c9a0c90b16b5092e57fb259fe828de0d6dd5780debc680b106ee4bd420456f4cbdc820');
INSERT INTO shadowlane.shadowlane_annotations VALUES (2, 'explanations', 1, 'watched', '\x006563386666623932e9c9527e45724d997b4f8a6f5e626bd1b813ea828479bdd4b9ece4c23ba76bfa3bb44fddb2e34c7d83631e8f633a0fb3790697c772ad85e12d565acaea8818f325e697d32354d6c5f2304dd96ac9c92ea19e8b60508a83e795f520b2a8e68e9fdfc9ea0bf5ceb6bacaa76cadf146be7e9c7a540a8e523fb01cdddee48989ba6ee0166cc3feb51d6d051b15d9932a5437d9f77969a6358430ff42da99c3060347589c57899750840650a2ebea8969372ce226284aa31a70');
INSERT INTO shadowlane.shadowlane_annotations VALUES (2, 'explanations', 2, 'watched', '\x006563386666623932c1989c11f5f7a49fadb1714c548d20228328923d64afe88913379d097c4c8e225633cdaacad472b3cff7eedec35ca1cb4211e178afb435196c8c7aa472855e5bce1dad69a65f3a011a59fe4236e386941c97c93c9529f5efd26f2a32c755b9e314391380183641581c3a81a943bb18');
INSERT INTO shadowlane.shadowlane_annotations VALUES (2, 'offer', 1, 'watched', '\x006563386666623932c9d711f9663252b4ce6e7337e7ce0d8411a0d6b55b86c6366dd1f3498b77b645d03b986226ce8649fb71a5b53da29d5e4b51748b252602fd4e588346aac0634ed905bdcbfe7e25bccc13aff58023d9350e01946c624405e984eff76b06dbc44f3d5d36f1a5997871d656ba78e1cb40ad5a35d2a616c88e185575056f39fe6cbd2862cbe6e539d2670a528e93442944ea38c65c0fd00e38bd8e9cdc705f7c736586');
INSERT INTO shadowlane.shadowlane_annotations VALUES (2, 'label', 1, 'watched', '\x006563386666623932db07da70503af59a411d50b4d2517261431a89489f46e7c3b639dc9672d11ea61b083352f9f0ee1f05c0a363e122bab96c4787d0a83e94ae768d8d4507f43c8e8f180aaa379a6941c2af19d31e4ce0eec172b2ea5fe9b379ff821ccc0c47b1dcdd000bc5931e0b31b3bfb9f329ec11b07b2bd96cae868b6f985a1bf98789382b8d6640cea1f49db643660c820cac0ec7766f45c9b81cb8b6a93ee2af651fcf2c56cb001ee4f3acd5693ce9b24c3801a20d44d2718e5fec7023852684aadf538f89c7de1cc0ee627f614f8e85384282c8241204a63acf1860f45e864adb9bdadfaa759547d802c009a0');
INSERT INTO shadowlane.shadowlane_annotations VALUES (1, 'offer', 1, 'watched', '\x006563386666623932dd2f362ab2797800c5767a9edf12c684bffc9cdb3e318df6a4dcd7f3f8f10e2a256531c97d90f6c181bea6231ca4af955fb5b84a985c4fb37c2ac8a0a9f72aa41cc1f9bc829cbaec73625e365791bc0d26d87679dd6689d321619c8a8c5e2a3875819099a1ad484be6a3a3572738d9cca6fe6b06612467731ccdd609e61774da8baa16c3523815ba439c8c712922fd607ddb25bceb2bfb770bbd14393a3ec89b97');
INSERT INTO shadowlane.shadowlane_bodies VALUES (1, '\x006563386666623932082adde7ee7f6e089d9f912239e0d4b8b5bdfa4a21e9cac88ab8f204edd3e63476cf43f1f63418b63a9ed82065c58c4c5d91f7777ff3bde18c46ce73b4afaee4c67237916d2c7674087b989a6215bd41703b460b0fe37ca9df647eb37efae7149988bfe8764f5b4a4074a35e5c7aee54c2d75cfa392ecdb639d5de1b8609bb4984140ca6acb8e25a6f4aa7b87b24f0b86943dc355c49506c9bf7f90adce18595d9c202173a0cc0d11aeff555c68ae4766568c03fea2cbd8dc0c5bbf021d4325d92a2923d2b00bf71ffdef8c8cb8d750b90e976f415e44550babb33f7c0ba18aa6975dda0e5a8b37ca39e3dac242fce2b596b22579b49ee8db90ec979ba6ccc872e10a2543197b0a3fd7045ca9ab914055ce40764c9183ccab1663aaa83efb04cd707a742ca51c052e3cd2cba82e19ba5fdce77337b20645c7dcd6f8bf1a20005e2e13f4ab79110d315eb94e06a2d12e9d8147f6923405f2970db35e3106c7b1f11f7b0c9cb07b5879c538b21736892ac5a5c0ecddf0b0f72cb476e75a465915cd2637d4b136b0aae0d6038513739698a2cb55152bda15bf42c326b85869d9a9cdb3be10ca2472f35de00856979772650a68a8f2bfab7f123c1f83248b1658ce3dc8c8fb63bb383f6cb3ba5cf8ad79c31ede945cf3c85bd4dea81ded69e2a738e0cc8853cca06a418c99862a887b2648efd437aafaf297b61a2c007ecd8d340bbf97192d4385e9ddf6a4ae04f16ec0cc7438ca2ec5e3b81c31bf843ad12981962b707c8a3a2cf8a2f19d4e7259512a2511fd68087ae089d5db4787d4856d2b5dfa6997527497abc068bbcf7fa9c65edaf8690b0b609f61050340e2ac7b271940b64dc478f511a9061ba659a4a234897c6abf29d17e7a0d62c9ca4ec222fdabd1a37d27ee1bc5cf1c0870dc1ef5711720550528f50fd8ab6f7a2ab154e763ff5fb254431ca4a65eaa5d59bc2003108746b4c949254026f12663f43a9734a66cf7daa1d4f036262ab8e44ebef36d7ea9b77a3e4a418081e7c55693c594940e35a7b5edab3c5b0ec0236f69285972c99787b352afb383cda6f6e69292e9c79af34ad3b26d0e2744c0b8cb938a6a80da67557cfc2f2ca909c80521b918faef41bf1dcbab5e7d4d68dee5ed9dd0011df841d3ec3dc3b413b2f8c4331b0348915daf46e77b2e392cbd68e36e0eba1568c1a12935fa7e3ae81558d5ae75e5249d4c49b9b37b449198eef63e3ad69c9ec938dec1aec58ec2ba5899288a180659c0af6fff6877e59abbe5e37caf579d27b896bdd35bbf3242769349d9099b4a3155f4f77c94167be4a161f6319eb3cebcab1cecc56eafb391bc7eb9a0d082294ca845e88a8043d26a323a056334bb53bf8f318153361870de2151db7e2f12fd4da568df91f7254f5a883a8744ee7cbcdd1c4b8f8bc3100e487b5a5ac8fc1f59d30d96b7fc83fd54601cb676f1b661653bda589ba34f9077856d4ee04e4a240ee340c54901d536bf0d7ab9b41e1904c9e4662f3a3a3c39af3563a401b727f66170e239a10c9812d892deb3f90e5224385a4e8a983d4ea9ff0b233b6245db48ec781c6328878d5b7a829d7bc8014858ab98ad383644c3caa797476e76b69b4c8f7720e74cb3d15cace8b2d11c6e8cdd1892d243468cda1677cf458fd6b2646ce72f1db30dfb7fa0ebf92d067f2883d0421b7dea54e294621a9091de60471625c8e661d77e0e2775132fbb27c08f824e659280a683f784b573f0095e4e73c29b3c1253b5375ac8356708b7bb430df621e7fa7715ebf6c7328fe0ce76fa57ed68685abaec9ee56d1a013befe7e44f30b01d1eb847881b99ddc2c60397c4239bce83307f09a787965e7a30f29b372f8c1bcb0bce80dddb354591b2e83e02b89fed2a18864890a6c120f27ab18dc118bd0a189c2522862323406563f7c93f6aed221b2060fcb41d73e1721f5341d29f8c91e720a8807dbbdb7379dc3f8f5bcd07223cd69a52ed437bfa8ca04a9247b5766aefeb89c703a448287b9df21ef8aa459c9710fe1f9f5f9047973a2443bfb6a276fa9ae6f0483e79188ba27f6ec7f43b03b337fe06d03f638e7349163ef331546320fc146d992aaad8ff43f148dd69f5148eec5eaebdcbc23dbdc2ffb5c152e69bcd99b32dc656eb2e8f56862616a03a2d87b2b5d087ae6f0e1a86500c6e7db658e3d7256b24ae8b498ae3b164f91599e107b41003c602543d7c3bf9807586e80b5fd3c9b5c57ce820cc59ff288bb9091aa120cf14ea72500fa2eefa5ac0efa8a74ac8ed1933b4bee1db69b2139959c611e756306');
INSERT INTO shadowlane.shadowlane_bodies VALUES (2, '\x006563386666623932ed4b3b530f2a8b3be803059e67b29fcd58846da7e133fdd86883387fa52dd9c6431d86c4a5d84c612a7e2177f92819284aa489aed6b6e0fcf1092bb0550ec861ee61aaa4529f4da651cd71e9e786aed473cd48e641325b8067e0c522b961b18e4963510741506c4d772fe9c07f42f5ca1998ce1a9c1b72cf2303a6afca350ea5be15ec0dcfd7d8da6bb9f00209ade56d605b96e5788316eed817b945dde4af19790c3aab1b29af65bc35a7bc4733d26f64ebf57ba8265cb0070dfcd689fbc75e93ba4ad1f5afb8b7b4b77c0772c2716fd27428f06a13f74ed3b71fc8b6b913e9b921fb3cb217f3eeed2f675acd9db8e514c9a391afb47fde9ac49552901047d04b2143545b6a7dd5567966097fa677659968ed022588c80f31fb55cab410be49e1d2f2c1a35239bbc3f1c8ad3a76513103013c9e95b2317aa72a8b27792ec409139a6451a63c9c6aa923bc8419f2a721c2fc088471e3fa5e632f2ada33b58fccdbbc788cd83f96e431bf38f279861599cb7f81debe65d715686004c865ffbead98075dbff33ddadd36440576798f0d41f729de410da2726a8d95f1efa66c8fa85b47915917ba5bdd5dcf17297b14436a3e41621636db6b78f28b9ea02175b9f49e0a6103920e73e1f54f5bec0df7f77b8a70d5c6e3edad292740ee4574e1474a585c7bc7030c9d3d72c3b98c5d517dbb8e19ba34e30c2085ce68f063b73c040cc83fec797762d61d3329dd3491d732e222f67edf73f41c3f613eecc8029f60febf35af777a9f547dbbc8582caf6c27eb42fdec58262133f4261d547435f8d6e431e7b414362f50a79615ecad2e8369207d1016cea7916a3d54583c37ec86c6c485974b251a115aa4b855ba0669dfff8eec654e59c45c16076e394b08bb82ab6cb34814f1b9b4e54087ca5ac20a5f1057d819b6ff5a3a0035593466ac0040392518cf405e84bd528bbdcb754d0e17473e49636c3c7d97f95007a317d3f00267fbf3f6f2a5aee933ea14863764426dc08aa56b2c458f3a24de49c0fb2981d33c1f409b1ed7227309d828f276f9fc971f3b207ff04656645c63904fd4f98df1c828b2e8fa5841de0c9f4ead4be90e724620be0d54ec611cdae0a16c9bf48e96fe667fbac29f5559fc9f614bbaf5f75880ce93a3e7250b494114684fd9b654dcef65a9ae208c00f411be66e5cd1809799293f20dd0734ca8e394d2198f2623a41516a8f2fe94b5e4119e740cf191700ed80cffb36b5b724cf3c20b3c26ddcc780254bb6e201b581dc1359b9390df7af8fa7311e899fdb150958a1f410c5eb209b83f662816792f0f56696655687e0f710af5c025fcbe7df1d286377e6b2fa7c39f7497d41438418e9dd51d7a659348fdf9d4628395d30303692caf0287e29b0f13b68048b5e5f1b29f468167268678c7476eb21ac34390f2bc5e58254ab4daee7fb97835218ecf808dabb153d2b6cfe1573facd60e8cb9d1bdab2ec98e76500e3fe36787e55e2d9490f0a2536247996c9e199b7ad548678680694b017ec45706802933818cc08540011be8e0e33877c66920155b84b0b5398e27e2d525432dc0f2cead6eee690b2f7c8fe3a373616556450283a4c918fcb3af55692ae597b852b7a2448332cec280e54c9bdabbc2f24c7e59dcba11185930377e6cc1e630047c306086f0ba91f4a0efcc2d54966d0b2e7e033dfa9cda2ee3bc5da4ba9994d712903c0993a7e1340b243ebdd64e63131440b084d72786af6ff261bc93aae9c05a7f9156ee43c83afb42d7ac128296285382ca6700946fda5f03a282ed222f9097906928cf2e787bd08c55a639df905df231c83a057459d82471097deb2bcc5524b457ea12969227f18385bb52deaad5dc71c8aec7cf55c61e6ba1a29d13d881cfd59c4a9308d70fcfaaafab09615b64f37cd10f95fb3b32e1638a64816e753a003b47408b5730efb7cdde3aa45ba58be774737e815be11c77ba4a666c3e6313e976e9044a92b763a586c645f426cea0feb2c59e1232e7bda95da281a04552b283b7fcdb93ddd634e2d74a0902859705132f1582af5344a5023aad1a01602a1d616c0a050b18d18bbbe8c0dc665199ade8522f74f21ea5d50429c40e4e2e83a26e2ffa93e627ff574bfe1cbfe12bc530fa9aa6a4c5adebb5bda7736ea271b7be9c5946cc875a7975a170c4d7f3b84d613672c58ba32f34d58a95a6f142569ec957e554d9fcc9231b9bdb34849c8621998ecdcb76ba8e5f990a290500c4275aaaae9d14ca5b077dc59d0b20ff03465011432025b688d11ae75744a81566c137a9');
INSERT INTO shadowlane.shadowlane_bodies VALUES (3, '\x006563386666623932b405aa7058630aac9829623da2556bd6745388b3a60d2b518eb2e7e376fa690be3d61275f9654b456ae08e5c49f813b232016fec92005ddea58df4d64632e47cc045f8305ad6cdbad1d0f50d0f09fad08ae6b865629419519dd223454f9dc4280206d37117c7215618fca143f64653c45c7545bdf18f40926703c972fea8b4b0b98dd08616c260b25aa5abf540bcd91cc119662060ad5acc26b721367a8784d02d0a6f1c4f5018516a82879ce4f0196160f3f28b07dc21f37713c2473f30d18c6c53ea57b0800d2c9c59c94c73be16637bccb79eba83e25f3cd40ceae01972c96e1ed1fefcab53f271245b6d3513e6cfd6d6daf816749cdd10097d2671ff7908cd3bf9a3f4573de110630491ca84e263ba398e7195f3ff079458b5e6e2f9784fb5495c7bc20a7376548f66a243138acdeaa81537ecb325b750d0c884ba6f57b21be2d263fe6078c313ff228c12e2c43ae61d1e78f95843e9a061aa8b1d61356780a0d11bdd3baa0d38d3fd4fa5d640d2789a412b6e867e9d43822355705d4553985eeb40dc60fc018a8f3d843c3d1f9c013886ceaab69bcba31f437598b566410fe3da995d06f61b6bc344624322444b650874faceb08a2929195eb1942e8becf1240e8762c052d142f72b2863acb1fe45e2d1e9a09d52be47223fe1d5e45dc582921e4674074cf25a46891518834b6da375a801a7415b16300b0698f32d8699da413aa4d1861de089821db357492e576b0a79cf751f028b46893c99e7fe4fb6c203c1690510125439c17390ee92cf25eb6540058c640b9202f8d308f1a26a90c1c169001dde87e516bcf14599673c328ea8849eb52eea15ff1b20c26f5b7a56b95aa75a6525db6205c28c081fbe17e9e3608feb8a94f5503fd395aa0ac92f49ab3120cfdf731462434e166bd4ed09c41d59c989f19879dc32b34470034632ee2fd134e5529f73c848887307c6c05920a2689e0cd38410d8e0af7fe473d70689987036030c81deb5c869390564d79454f7ca22fe626d263f6fb7eb99b6f407f377eff84a08013ad14c6588ea4aa7b41a58634ff7faf619d9fa9cadadd9d4cfc2d3782255a27437bd330d2952b6e8a02735febe03142ce47665c404c87fb94b4fac67e2be959e8c573cd7921aa8d6fff171211ada239a3f19a3165fc5f293430208e0ceb664bf250a295bb1a9edfbf69b73137f1943c7a16d7d85c27282059cb2109add08fae715977c537ad1aeb4cd0487dfb5902eccd7f51b0ab59d1171c7882d7ba4b92de1df0c645f9b44e60504642bcf79633ae63cad42cb301a8d7e132be6bf136f064feace95686c426d0971db75a4c441c393150163b3a7e0c09b8ad7a8f647f35255952dc34753410662375470116c8ceb069f11fa960f16151e25508158d2adee4dacc62f03dbd9cbd5ad2a566c81c51d89e5a7ecd077e0e9ddb865cbf25986f66915642994c7cd5edb655bab7b79a592e71df18f1cc686f7051386ded67867f2a7db29c8e58a05c275918ef4fe429e154c04d639c0f894c981239bc6bb54a302d2ee816c9c777e2fea6854dc71f08200cc2c43b7a50504cc5262685092fb0541fe91c35e82fb4e55e8276ff283d3b0a96e39061c5b539f9279f74fc8e63ec84eaf7250819e0a443906f091d0ac7417ac65f207f953b5f0004af3a23183f936721ece502e338d79329b629b297aa6c83b134123d01c515815a6e57f3c583b284b9dc6aa4a0eb9b1c1dd7da5e30eaaa2235c759fc93c33628e3a9038f2a453a169fae70e1825918cfe09214763e94d6e1f50bf3f0fa6e474344b9d627ec26e0ca678a08702b64bc7a4397e556d0587e41ba328546f982264ac16e28c692b5408ca9e27e25af75714770a99f3b74bcbb8c13734f54c946dd9a3d1683caf7c244b1840709fc4bb3116d046e4d7a55e150e4809aca2ef30160001ab22d481390fda405c103cca901a3b15f0e99f7f73494ae165950142e18af22f06f0267b817a14b843fac0a86902c3b8035f73bb75f84bc9f2f40501b94ada49a9f3e51a723c2d723e74fd0d03f6739e0e57b151440cf72ad3667930d009c03c935ea0d0d6fc814089bea959b3d6032cc37c176ee4bea6ade9f96f4e6881d440fd14d2523b5884e52437c87d1262f11da7d7b2aaf37c686836d3e5f2434dd11ead9b0cbb81dc809168778090d4af76db4680f27de9b895cd3f702af8d94372f2f491593941fdf4991b8bcb63e791390493da12646a1c5e8fb4a5b846f98202f415b4aeb4336ce9f9c9874b1c07b4b145e8f8defd14947d1e4640a3a94801ba4ead27c61e290053307dd481cc926417ba3c8ddf99a5539a20e90879f94dc2a68384f4aa1b4489d2');
INSERT INTO shadowlane.shadowlane_bodies VALUES (4, '\x006563386666623932ba00ee2969e60cffe8f7a83fec15460e3a90db217041fb2b659affa7da01af17636354ed2e6606b19305c275dd52802b5cc59f235498acee4328b7dc3369beaf00e0e4a8581cdbb316cbe78f37ebaf6ea9d53809e29c451cb857a81dfac06b42ce30f3ce4c442cb5ba79f4919d1b3f91e123b3b78135c460f6e671499a26db7717444986146163f277be842e7ac786fdc5507041c52f8541df08ba7e5340a9a3c6eb306243a7b19cf76fb4a92dc5eaf9b40322a86cf100b69cc57418e5baf6cfeee3f6aa24e05ded166af2f8e1ea980aa32d0a4c63ce3ad1a0fa14104d2249b59b431757ed674b083619b6cc2ef991e0d885d213b2c4273320819f14bab631caafd91bcbd0d19ee2b4abd6cf49e4e0f349c652bd8f02763804b5437c50f1719d4876cc1d5415f3996469097f45d6039679d052ded1b70b438451a32a0a257085e4b85713d3c543c0c3a0e9b4b8cb27da1d6afbf092696c1cd02166b89cb9b09bf6fe00b81a34b4396a41cffdddbdda3acb13cb8f0d8089805b2a31b3fcd6a58f9f827c292ffc509b4870e31dc38b3d4a392c34558c0c85a88dff22a572654ebde9c331dbc5e22af3cd3d85f6337a70dbf196f32e1474ddc6074cdaa7ca5e58cc3fc67dc88723dd25bf8a4d932b93e6116b33a45feaab166d379ba069c370f235ee5f763622b09a1f4daa9240f6578290ed2b20723e49dff4881a35cb168cb509498f1528f9726ac14204c9650143fdc7a0a34edb1239278b53868e37275f46a88efb4d6497444325f8c890614254b408cec27c1a53bc1c6410ceb33420400c6be2bbb53fb57b9b1e680b1837a104132b7179b99dbeb8a295f8fd00c87f57ce83f19ea45c2211bfcfa7b2c09cf2feb9a7bf5e7e4a77efddaa140f2dde43dee8b83cadfd94d492eb9ea8b59d314e62885dad4452675d0b83638a918381acd4edfe9d09061ed5e8b542c8c6c9dee6a7c151b89aa0b24a44e29a1f7cc4b3e06ebe51f3bfb67ba38d17206ddbf6e8a5c86f9d944e410f6264cfd9a2a532f0c3eb03efdb804d8135914a4cce9ccdf5fea99135bc583a0c4aa151605e378cdcf8a26c114959877bcdc124dd1434cbf5acd0d14dd179b9a8b173caa4b7e1e9b907baa46be39611a5a751b8f190fd947f3308f5b88f1d29df174754ec93a9bb2e346eb31b79931271fb93361d5abd9baf111cd5f4b61fb0e3338c4b7befabfaad04e77ac9e691c8773c514e1cfddecefd64767429f96c6892ffc3b4df061730062e7d5e0f5d5f7bc3a6a4d36b94f0e27db6be307b9476f8354b869bd8af2338d99125c0fb440145dfde2ef79e85a15463887770c18e684100a72d20347cb2147f37672b5c71ec1082a038ad4807fae376de81e78b760ec837e27e321f1bd700d36780ed0fa1cc7ae08e2ff612aef9f18cc3139b2e70d57b87f8334104af1cee7edcb3dd1c42187ca22ca52731e57962c925aff5085b105fd3dba7c550dbd4d910009b88a979ba73154739e1234cb51973d3d823f6a114b2b4dd52c4a2f8b98bcfd497fbf955112e305d53b06c28d7c9b3dde0ef04e29220d38ea9aadbe6ad64aca71344b69c0bfbe92ac9c350cde626fb4165dd770ea1079aff8d05ce2b1da36ab327c316fd6c7ac2fc92ee2763a6488c0d0a96be9feaf0b917fea96874554e62481605ca460c1802beb63e7c5cdb26d58bc1057f04cc42b13503f0373b5972b2020c477ec345dbf642a213408a76e36f0c1efec667720e2c9db2aca293ef313f6f4f2b97d3d3f1953bb81ed203df4b18e999a057acf276df8ef5fc18e094f29fc6764f2b9794e38f73d1585a2150344f3c12bb95d703f2d95d31f1bc901ef1ff1c8c219ade13e4d299082cd64c33220f07d345c4cb0ef5e5ce01f6b4ec8868fb654845affb3e58de31b01721365deb7ff49051dde5e55b56f2581181e3c3a6c987ee61c29baef9e25fe1b2b72b6eed19811727fe6d94ed3744ee8053e8a7f7af697edffc38dea03ebcb01a24cb0aa9cdfe741ef038d08e911e6de14b0e26c1aaa86e86aa1f25876908f80ebb20bca5a9d7acc67e100dc093c245838a1f7456ca08573f4e7da433fc6ebc28328941f3b57a07938cab5cfef0502fe4417eed44741c715b0ba44d8c83a258d21b69c9c03735ef54b8b9fc1d19795ab62b513e96cba509aadb077c2ffa943aab9caf6f2cbd586d97f4e897fb1bcf0687da2c47a2ccc4099bcc87382e70039ead5d79ad82b89bdeaa8126b2033abdf410172713d11c98eb2e5a640e786889c0162ee4623ec68023a72be3a3e46e0dbf3af78d891eba53fce4d8b1d2d71cf9a14ef557378cbdf6576dffd18b42ad1380eaa8de953da8c056471cf92488');
INSERT INTO shadowlane.shadowlane_bodies VALUES (5, '\x00656338666662393233845b09302db4f77fe3d97f5d4637bca9a85b0dcb88a3f82e4c45375e70947f326717da1925a8e54cedbb5ce5c371549e53c91daee819e9ef4b5bd8b62828bf85634f56c62d9070766dd2bbfed686ba7060d0cc027f4264245d3a957e1b398daf6f0eba7f8d4736109f8409426624799de2857a247656a262f8784eef8b5476a1d38663152925d3ce0609c13f90a64e7024e28373f2d514819ff394c4e9efeff23214957f58d00985dbd8176ff0ec1f2a93a2ee9e5492322212ff99766c172b3bf9d9e1842f29ad2f8e2a5b3ac5246ed2286646aebcc90f43a3dc3cdbde9c289bc3aa9d5913026f147efbe429c6638341383efe6f89bd4b802288cb09f374ab4602dbf9367fdea487b8944580473022d5b3a1987defe461afa47cffe0a470a66c833c59e0ff60c6955ed699c2b12f45f9875e989bf2b0a260f5748cd950340bd370f76b0fc04fb1e4ad1520a2ae7746d88bafcd7405c25e4995b246e479de41c67a676998d8d8c8d73343d16c6dc8fe4897124ee3ec7a036220f647f04d51f56389965decb58aa8298700c70e67d2292fbe55970b2a0045cab10dcb5221e845942bf0e487fa155200360ab0d82551ed03253d9fbdca1008b69a314b9a4b104ea31d4ff4126e9bafe2e1cf4a9d462633af4f928c7d4ed0c50ee423ad910c91d44d7b86568ebe4012153fd8ca9d86396fbf9e95c60cf583335dab490edece9ef97c0b57741229217fa58e2604c5317aaaff8bd68e9410e3783c08fe583c5583ec31e2d5be243bfe48f251b3d06e6418bb6bdc5463b12747016d4e3ef6f9e8f6e2bf3d6ccf4abcbfedb70ab34a807cdabd06a9bd8a57e7c425dc667c8a7394ca9c76a02e22c09ac70f8faa39bf600db9fd040a2512b6dc97484bef89ac6e1a8a2ab2107d3ef60b3261b45eb688b1f72134f0f10a3b2bf9b3fc8de5a9b106b7a0fa79f22d459514afc19c4cbd019de75441edda297cde659e163503e240ae985e77f7859f2df4f104b531503dd5567b5c7ce58aa2336f1c2700266c0a8e1fbed4540eedcf969d6e519a2f1f1dc7da12a2413860892f57b88ed3612b7a5b2a275ef36379d3d843b63a1d361518796f9324528fda58822df32f8f9ab7c3dda1094286bf57b3a983b0ce87b5d9c8d51c4012459e7de673347f37e7db872c48a98ed673c40b814238e98d120599cdecbe343d05398e2396ed3758006de66ddfad45c699fe7e08052455f33badc701771006031686718d2e827f95cd915291f39116ab66033bf615cb6b2ce624c228d43342fbe5c90ddba421eb4ddb26bd334a2e005f671ff039d7a76685caf87073fa3c5b67d5e79a5eb3fe10ea8c34db399384bfaf08c03f9eaae3699c4da196c0b35541811189acff042239f8bb7deba902a48470802a2cd23e7c9945341998504c37fc2a191d2642f3e950bf271c58f5846f5516b75378c848e65b65e10669d00486a0ac8598c1608d56466b10d190701cfec845262f19b35673530147bf954909875fb56947c69ff9f16a4c0938da5bb3d0a1d63f99c9adcb2e67c24acfd56a377ba743c801637f0e4edc8a2935ec453f6c5ae0a39187c2f67104b286d94d72b55a08bdf46d9cb0f875c92a13209e07f39fbf8d38a4c1d966f308b78def6937a3d1f4e3e5c33f5cbfecd9c1357f5f6ccf6a27d00518c6981d485d240018daa8f3e1777dc89528adc6c665ae2074f6b4aeae36a1d812a128c442010a978b5099a9259e0edec194917d582127c8dad39df87cd97ae5869a07deab3611be43af42708bfc89891cf5e3aeda6ad31a4382cbbbec215fcd2a3763b8d752f5e82ba10377fb02f68d850a4bd23eb27a91b6da81245aa42836e8641a13f68c5ee10e379a8f991cfce3bf972db46c63e8aa62e39c91e9a250d083c269ec09f19d7e2830b6c591f6c3dc7b9b49ecd852b0d2345f03c18c25ded2e1675963944e7a14c243976e57f0208962162716a342df1184afcca28984c692fa1973c6e0aff4862e137ca734a19123916e1e0d985a360ec514d5a57fb809ebf8a62095d81bebb9481daa3978c10f3d8e399eccf510b0a8acc01000a2f0b69a5c0c0929bdd2b674a8bf1084f8b6d2dcc8dfc1416a541dbd62911ba0b142ece98e1c59cfbcd0b8716bcdafdd12c2b18b8d0c1205eeca67c9383058a882cba3692e3068f89c558eca7ffbabaa82d91c14f42b2261d54680e32ceeb9ea5bbc51227e1285498858977d00cbb7a40163b28f315f2f18c1de1109c54d60ddf8813f4320be337e2ebffdf3b9ec84182fc70e581e2dfb42fe1f49ea0ff72be3de472feefc498986798982ceee3d45f1ad342ba1cf8abf4b7d2cac89e69ed037ef7a9d7b044a52');
INSERT INTO shadowlane.shadowlane_bodies VALUES (6, '\x006563386666623932e345a1bbfab9a2c82e04a4951f9058fa7a9d510b4e74a960650941bc8a0796ac14d30d1b563ab2853f8e773ae002f43caac359ce2c8672b317fd63ac5588ea01031deb210f89ae57684f6c41dcda4811c311d4a73824e19a522c62c12cf25587028df3539c2ae16e9b93833cf31ccf5470e4e12f03009008854d75c9cb59ff58c99db5f41044ebe54fc326e3d0da0723547d97a538beace290d4eb063cd2c781c8b0ade938f4dc0ea214bd97dd1f4880512c21a118cb23ef0a18213bcaa259a62cb8cddaa9fb09b86d2db5723a40972d378c25df385a087027f9c45a888c523d4ea0cab3ff43bc057c1f0e5776b4f417c3ec49c1d09657462e121b0063684a7970b2e7fd236aaf2f51a7abc5ad7faa409bb0af78b388f36e1d7952970b41e2668070f07e8e828cc72bae6679572fc52e4556186457af8c54d9ff99f555707ad89e76be037955ed17aaa8cd9f2c853461da792f5bc6aa17b7f9b43a81d6dc8f7cd4ba21111ddb0349ffb089674d2c26f0190ecaca7ad4e9c6b8c0101bc0f5fe7a41abad6832d95fcfe64ed445e57e9daa42d08098a3dd651f7b277c6f2f13692846d65dc503a1434c468d6cf1eb5dd547951cdb12ed9abc90039926675f31f726efae838e529b989bac2bc9fa31211224cb0730ed4c5ae535daf18b26ec5bfb24a0253b8ceee0595c22434fc32b6d8a07018b59bbe59db8f1eb4c3c158c601162f5d082818b08237b310c60e48341f97362f63d9f9a39c9ddcf24ae6e3521364eace8f5a0dde0a1e5c1eae2bcb64ac29860cfa294280389953677211652bf37605d3416be40ea9e8278d1daaccc9c913cb46fdb9f9a67e027acc2f24455c9ff00d686ec90e102a2e438a60ef82f02f827737268604454ad0eedd101983771541a8c91948faf1c5f6de3b4d40c21312c585b175c2980fedaa4c633d32427b87739de93dc17834a99273d2d078f41df5163d7471c0faa27e57b8cb97a5c421010ccd3f3c541f7b5a34546392516292047c43f099dcf2debafff715601c52afcd332becd854d793a59005c5ca9558e256cbe1aadb25bfcf34fc181c7951ead4201ab418de5b164ef1b72519543df2f522290cc4050a5f87241e5c1395f61a3c1d3af669e7f41ca36685cd9f0daa14e37962377e1eed195c2cd82a369df8b7412e097e68a82b7f743a225f84ae78750f4b8c9746c315f0f26fd52ea53fc38d2ce0bccbfef910182a0545482eca0bb0b443c9e506c552af5e61c13059bb74c2f1037ae6bbbfb9bbf821edb1c9f25a42901d1bce4d2471d1529a16e89c012f824c52687c012566379de9e6c0d1d8a0bf873131d935d0b2f9da05dc766c8f0ab46666a05fa5262692d8abebb3ed2ec800799568959938f45274e65010e5bd0e4ba3e671c9758688c90ca8930bdc5320cea21ec336457796645bbd2675261ab6a84933a7c7efc7f742de0d1d7d12d51dd890eab28eacc29bce853ba3aa507cb2dcda06b9153777921dd310c2390691cbd75375d46aeed8c65ff967b338aef68b8aec5c775a3a40dada590f3fb14f0f516ed9c2a114c661ab8f07922f0866b5c4744f39f0cc43e9dac083d351496df92d75e800b7b511d30334c480231ac991553044f4fb72c3693d0f099b093ccbed09080ac36f67b6f0e61f9a5d3cd600e08ec4c54cc65616a5836393df5aec4ac8d9d46cb4f3110240f6a9f4995ee2bf22b9ffc18a28d7f2db605761ad00baceb2f0be96b211fefca3b3088736cb9bd90954c93b29fb862a7f7674077578d4c099681b6a002e1be643fe35dea6408181fe69e228c73e0cce08da0eca6cae671ccf57840096ac2a91ea94c96b7747a8fb774d42714aeddf6df4416a68bea17864972b8894e678740d80771407417a10c08a4d910ec8b8d31e63e83e2756be50efb09fa09b7c07df76fee07d34f25bb9a9d717754b887d31d5d72b5e75cc95f9c9a7385764cd74dc7526f93df747b7c9af4e57b36cdabfc7d7af2ef968d271f7286a1558205abcad9a5fba63a6d06f24f882b55cd3921261129cd66ec1cfe0c0c98e72d6b601ca2f4e452bc61436790e544b2ffff85cd899b22da0e321c53dcbc8391dbb0551fc915a73e722740d65c2d04df0867484db9cf122004c5d501cfc2f2facd16eaebf6b251089947cf89f73d0912acd6beb0e0fb76311279a747de2db08bd6cc525c547273d13eb8ae169c7242ea6af873f62e88cb0818cee8f874960b87447274b8e3046e0dee21c8d082489a489aa839d19a57e04f8435bbb3ed48f3a068da99829b93d2dcb033e378663930a9c068fb5c856c26a52e95bcad6f619223585d770684851d9785899d7050dc8bbd7f7d8111f9177be783');
INSERT INTO shadowlane.shadowlane_bodies VALUES (7, '\x006563386666623932f02c067a318acf104fe2c14492dc6fe34e655a8e847029ed4102b380dde26fcfb1dac45fa000c6acd344eb1b1def567c229143d9f36d39f848430937b4489e23ba024cf026e7bfc41c5dd68ade75e759b061624a71b54520996d1c23fb3927be4415b190bd9cc909c275f93ed780d75bfc93df8867298005f07ac601ab8d73e1b2ee11a301fa317a91116cdcf12d4a638869d083a1a94d91178df3c18d6d3a3ba0c6caa4ce47d3b5fd8d9ad4b3fc21a8328dd6c4cb8828c219fc9b9b1b057aec4429235594d7edd54becf0a29256e3bd28b3f0cd7a0ec6d4ba2cfbb50bfca42b9ce3e3647416698bed302893d2ecece30f1f82ee1406c0237b43f7cd801781f63443d10cc7e74fdd09019640ee685e73ea732a994b92447d30b978838998facc688f398d22f500330af12284e6cb92ce616e0f6ff2089207c268b4073c60dcd46af99c4c5b8b2d61244da2e71f30f455c2803e1ff6059839042f59edf83b6229842a45e2d7e38dfcf6310857e8e90a22b3231fe9bf9f5b462c3c57219856a179945ebb1c9a1941a091e3ee1def10b9271b9727a677c47ae82bc52c0c1e15734454aee15abf6bae94bce00c6d7e884b804f3aa45a0e332117a2189485c42abff7bf3b799d352aef961d0834449574c58297707412aa775b2a26bcf6052d0823f8c4780c9ccbd787ff10cdfe5169bf58363191ca45eaf1f48c7c2ee48704530f2af801f6fdf0d43452f71ada30c15497bde26bddbbfe96c7c6b2103ca1661d3f5a8b92ef002002e43851132e191b4a1bacf33e0e5bb7444cc41dd62177523dea0877ff37261f6cf829404fa359e312b4c4f2eb1e5000c16632f30456c9f922944cfa6937d1a1fdb2a13f97b15e87fba51f14847f4548922adcca3cd9feaa8dd995a3ead1798a9c5b5c5912eeb86875eba1a965f0935eefeacabd3fc4a5b96df9fc6f12ec85d44f4219ac416fa09b13f1931bcc294186766b3e50bdbc3887f03b7aae5d43c5b2ba0854dfd06ea941d689b491ca3d0a173c0a3e459032cfd1db89cb3e6207598b65db2b22bb93c550a1fa746ab9da5eca9122def4b8f2349334d5a9a4d55031963a2e5918e0f8ce4043d2c0cba214c41ee1a2c17a65c58de7bc630bad9d69d5092ea65955231671d460fefbe12c843fb0fec71217efa1840ccd52106fee85ac638be70a9a0b18c5b1e1ccdeaf4bbe1e620d300165b705db216b4ada0859e4a075e12ab00644095ea2c0af49222e4d6ddecea774aa698afa5ed438c43934a02e4ae89f1e2994a81677afc7c365f5e01fefe9cae1307401e6608dc27588987b7e18cb57a9a0f5b7c5cc6242899de47a56d2a92f3a06da9748404cddface99f4e11a2838b276ddd611035b05bafceac115bc820ef9ae77b1cc4ddda129ac51ea00f9e3c457b68b6f67db5937d095c5d5d2687114fa0c2f7d5bdf5b87217f0cc55fb5e30955a7b2185df07c9e67425808dc697e383443a7279c394c7de767bd1e40f619dd7aa26f2eefe3ce43ea60dfa259ce636c0554c166653f60e60d049d65997bd4d87e7c7a09c85a8d53ba189d408c1b9912ed0af89d4285ba909e9b26145a7d66e8a2d09c57364016ec7c62a6475bc130db695073544eb196750168aa1988a07d9b728ff5ed3d8801c701eb5ab67c693eec076a47135e74f76a7fbf1d680a5fb0bea07e746387ced24a965634f03718218f540ceed7c32990a20879351b60fb1b73f039321a4bc62a3f6609b18b04a1018f29b1c642ac6e8a94f2e69b8a85c18aca5beb942e79b713ae936652aef4d26b0f42768420f429b50793817efa9ff3a8172547a3fd33aad3cecce582a598dbb14916845e23b9cc919442a23ab9ac06b474d7a9c46c50dfa3bca78ac6fa0fad042e34beb4fc1d3a17c72b99e3a4ca1be17f902dfe9112262121865c2fc8d7aa70733216ada36f388a0f450cd4661a2b94ed076e1aa20c3a1ded68fcb99f50c9fb19746d6c6157264f74cf6b9b59bd91df9649c04dc46d4f0cf95d9aae49ea1d543b52dbdfb682facc40390ed22c598bbe2b346b90d6897315937c944a9393305af1be028bbb982383547f0d94bb84ca8f5356317231d630f0f3d534abcf880bbc83b490b1be40d50a3dd134f51ad3967bc4474dc2e23d1a66e06a45104a9fb1025908fcf6d9fb8580853ecaf97bc826185fca519ed66973c3f0e3b2eedac459f8c54bab5ed015095bd07ccd4bb7e8f307e818ea72dd31c886f0327f02e2eb9d7af8de32e434174a7955e9f95fc4825bc74ceb61a9c3f06445e4a4a3dd328e36772eb4708af642df27469f7496ef9101ebed7adab601f6ba6afb4681fccb547a77a0fbf502cedd859ce6f701817c46');
INSERT INTO shadowlane.shadowlane_bodies VALUES (8, '\x00656338666662393254cd0573ba7aa280baed94574a0582bf6c1e4f47a5a898c433506638393bc06eff00e0f8e9acae2d623bd378667ef0744360c5e5467d75e1d04ebd935da6105e44bbac356430bc7f81a531931b774f89f9263b9772d850e6d8bb7d6e584b4f034deb8ffc71a058fb087eb01715e842cc91e829eec7671b0fd3a15e8a00c112d76b39f6dfa4e559f3a221e5d911c7ec16537e7e44b62b73e9c65192f42ee58d8f5e2e4b548bb805ffa5c6b28465dd20c4b502529942d111919a379d888762fc019cb15da16a8d0455564c0353dbcc4d3328b8d33e09693b841c160c8543aac27a48ec2456c07980b7357538e5e71889cd32ae24b7dd9ec9ff56255d3a0031c46d81f0aa3300e0881145415c031b68369348a8503c1cda8ce23e36e685a1856f7bbc0a1519990f69c75788b278ef7782ca889f60ff36cef34a99d4b3a0d5d549bdfee848217fb401b4a6e62714fa34a7ec23f80a02309a31ea030758d7bbcdb7797c94a130162200538ddbbe00f694c80723a1d81e8867056642237e4d9dc679eafe8dd990e9d7746c618a430a7b2c7d5068c356a392a3ca8f3b8223db4d61ccb9a22c8ca9754ac389b98c1c5495a536b03a5a2b1a23b9dc906ba97c953ff25065d7d61e1ddf59b376b0cf2685fe553ac260c010d07167bc8e52a38e73029d2c138bc78fcddd206cdbac560ab31ace89934d4629c43368aff0de9caa271f548f309ab70a1a5ebeb498b83b67078d232e472e0d2efbf20f13e43728c9573760eb8c643df8ef5db4ddc70a2fb4147343a0656cb42fcc0c9c3bb0f1769a8ad816bc326b7ae30cfae573127a2b8b3db2a255f50203e6bcb6b70d79a2df38b1c01bb054f42314b0296b941d75b55682fd3221e828065c302ed71554ae8ad30ab34bf61543cf914cb0cbd2c05e5c09d95d137d077672f29dae92bad2b73bd26151325afa8118d796b8064ae22e6b03297389d66c00cd335931dc9d0eddba15602afaf491ef74f88853daf5da5f26e601af91ff49f1bddc5564ff49b77b940974668463f05ebc09e122ba37b5a5ef378c2a71f2a43fce07dcdb30c76be92e605f938ef1b4eb89f27a7feaf03d839ed7226d58e57de8e39814f5e6c9587378437ad2653488bc59ef8a72f7a429f1d772d9ba69deb7489239f242713e688f87c160f3155a4dece74385c3680f8ad44b780f23131a3821274e57c5ffa4b1c505616b45c6bde87a0b6e2a99c120ad30048d98e136ea4d438144c3edc82ff185219b5ee163d072183cd09a2f174fa1759fdeb5d96b5d694f7246f19eadd054b43e3f67f811ace2e015d5417c851795cb1da76ddc3473afb131be8d2a14939a1e242af259a13713165f5b90921e9fea1651a5a63645d8348e3c16d4767e15c2fb5a995735036773396e9df275807a04ee52640c2b1598fa7ea61592bcdd417f91c5a9718d7c4ae4f2628f2ffb731904a14c2cc2d47a8a4e5316e4a643ae3d0dcb2495b93b6e50677d1dd170a07c077088a9fc3f582a86e7102f096eb2bf2ff77460d8a0f7acecc86e57c31290b6d63c08db5574e67a3457cfe3e13d8a69fdb68137e8c8bc6802e07ac5383c3a6a00516edb7d92741d3607af090c32639edbf6c0f7ee728bee2b8e8bf971cf2ace888671fb0828e13326a72531e804fc8fefb23ccbb04a3d88694c2b6ed4772d7166829a7cc644e6fe1ddae1104d1e91ed14bb3d01ab4e34adf2dec32d462a1b074ba1dd38455b66f8faa8f212c24458287b9a7aa6ce5429210dd8377f79bda911ccad0b3259b3cbeec43e92a7d4c1140a314fedc251835e8272fe6513e9d2f9e847b2e686fe774730108e3552527c8f577e51d2efc9780fb01e97c244c58f648bbd5154cd63d09f3dc542deeea0c12929fd9336cd98c7aebd545be8d5ec373d7eba42b9449573e143b16a89f0dffdc0d87954a549983cb7646b1912fa6cd3bb4f9c392c6c274b6fc5e1c8cd9c9425a22f3df048b7a99685fad633751a06833d10bf9f4e0c175c537873b4eed454f489b0f0f0e4229d7eb84fa12919eab7545d5d58268742d9eb34f268c9d5ed9dff5664fb44d949caf244b227b05123f61a08d455e2ffd87bed3b475f962be054c76ce19788bb1fe308bf5daf1ad1b009777c8516ddb4346a127512f93dc009710912714f1596f50f863cac9ac81708b239a2bfcde18d0f06ec902d529c981051ca76b7fcad0d2512ec3b34d64b375febb51ca94e1dda0838781170ffab7eb48fbdf6e981c70065a11cc46d8da3f6746395a9b661b742499cf218020da3523d0313d70b559c2ed3d10e5fcc10994a5dab4c94df72e286e8ed91fd14dea252e7cd4e826d60a44a8319e30134ed33e3673d');
INSERT INTO shadowlane.shadowlane_bodies VALUES (9, '\x006563386666623932c0e7a812b3c2ca2fa9c17cb0ad0fd8ecbb2e39b53164b94836fcb8ce79976b8fd999be82e071607734f15bf1525130279d1b8659ee8f526bac9d64af62810dc41940c147bf7d2d3bcf02417ba6b118d915053366a48f15b0b1d92f48e5fcc0e3d57d4652534cbdf5769dc3dc7da646509175f0a1b11db2f15d4a5d390ef8764e21e1bd02f2fec2e79e7cede467257ce898cfe65a2807b3294c245705a9736b2093d169e732b68141b0afbb65e361ede758740c61bc8880dff57d88e630dde8dcfa92b8c15228327b1090a610f314a114388bc2097fabc87ef406b3bf396d8c970981977814517cf26ea83993e9c028ff3129b8738ad99747b16956369a457c90a70d913ba68b5f7cce3a279b818583b00026afa4d4a5d3927086b109b65a58b4378e74ac244f2a8c2539f33360ad15f96c5f953fd8385ddc8e40e4c0ea1b9bf91f8198a7621220de15862320296eaa177ff18f8b7e2d45f6ea3f8be09864c61e35a0b96e73740159341a775ef4028fd38eb48a5a5ba4619f321cc9fd9fb75987e50cc6694b31501b3b994a25585e71009264b01d7f3a3c964e0a10350e94314df6f09133d7d612753174e393c1b184d9a02fa6a889fcbdd2e0e20c3299af872c6220feb8817cce67b698521b45e6572012ee5cf067d5e231b408e6aab24ce2da091a3c614c8033a856dc05df458a9085dc785fbdf59fbad07d589e85c14c898f85c4d8c5d99a73d1ddec5897467c5b50a15ed1daf36d51e0f9ce256094efdc7f6e3de37c0b68e368956f8166b1f3f160b5e9d9f26a5322094952c44077568b90a22ea6d9defb6d2c5d49901dd808c41516c3e01a469b448b84121df88d059e5093d977bb205970aef8284c8011ad16f4b20e87113498b6f413dfd79166f3c9e5fc0611fc0c603b23e84471de70f97770582b094a64bcdf499537f3065afbd4c27cd2f1cfcd630b8ac2c184d49dfe735cd7718a25a298c2531efb0dcf2deeaf7014e73800aa887a0ec5bffb5102daad6627d77c1dfb6f43081a7227de07769643553024ff16ad36d3cb02aceafa8b9665002ade341bae221a942ec1fa13978a2cb5a056911d34afa7aa271f3a4f8890d0d5470d5080081151a1c5b47eff4e7b372a0ca448bf963f5125fcaa1b42a7c00f0a6e5cf15a395468592299db8f252d702d6907c553ae7489d948e8e1d3118031e146a6e4e29fa176f9c6c1a8570b4c65d2f17b2acd95118a515a5cc2a3243bec025029bf052f03c2159dea4b1d316895f5c3cbbc69ba373ba11641cc851bbd89f8519c33de43244ecd35288891bf2acbabf0c158af9ae2e5d11411c7cdb9345f2bf15b8e69d494ed5d36d72be031e2eaa68d80581fdfe46d39d3ed58ce14e9f48a8de7b411bb987fe08f3345265bf59bf991860e6a205a1bfe292763d98a0e81ed7c409020b80ca7a9be3a2f9f65b564069c7cfbb457afbc765277d8c5c6031da9a682e751e6cc5c49e30846aaa1e06899dbd274bfddd4b92fdeff5fcf2122a44b7d3856650e2da4fd8ef2d02c2bb2bbafe304f140c3ea8af8e36221f6ac20b7b25c8275c8821f2bcce268be2969dc54c612e991710ea73d8ef4de7c39c049e88f0ba37be9f8ce610e9bfd242f527629b8a07c383fd99e94ee005a');
INSERT INTO shadowlane.shadowlane_changes VALUES ('', 'origin', 0, 7383409815177870667);
INSERT INTO shadowlane.shadowlane_changes VALUES ('watched', 'records', 0, 4487895044527407211);
INSERT INTO shadowlane.shadowlane_changes VALUES ('watched', 'annotations', 0, 4498920406160728284);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('versioned', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('redacted', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('asked', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_experiments VALUES ('watched', false, NULL, NULL);
INSERT INTO shadowlane.shadowlane_format VALUES (3, '\xdbc3c6039edf10432a74b9bdde847a36', 'ec8ffb92', '\x006563386666623932f997f3ec51ba1a5170d5488015d40ac023a42da14c6e2d11db70b493f0d8ddc120ea01cc0c5c629d23acfc579a5de82e3f28f95180463ea97e773ca0');
INSERT INTO shadowlane.shadowlane_jobs VALUES (1, 'versioned', '440c314f9f1d9cc21de063e33d3f604c', '01a2cf126779535c59de484b3a5cefe8', 1798770419.611103, ':ed99207fecefdff1c5a9b7728cfb3e64', false, '\x0065633866666239321aa155c7dac710319cd67e977be1f94776337f9497fbcc06060250347911ddc5281fe84375add29309a0cd812279bed75f366296faefa86972391e30e510793cf4a2f4659eedc6cf30853e5525a95fea5a1257b2c4925f71e2185220ceaca757e8ca06e9f1364831a644230a9f27ba682d3374a1635805d05fb5ee6529a5335e21d074d7627a09b35d56068815c1a96406e6d827dd95588fa4fc6150526f3a500ea4b74e81653cf95b4fde5716ddce5f25ff20673d0bba0d65cc75368d7d197300aecc4fbe7d802c7d61b9d744ced47921608bdf1accc4e033242e6d181903fcab84b7931db6784d431be6250fac879c560b93882f7d353f0d8c654930c3b6d168d1cf1cf678a6e81f4a8033ae5cf85577cbeb5a6e2bbfdd5d6bc8b3569a45fb4a7a4a301fd6b3d8136077254f51b1c7ae5c595e9e0d468ba63155f458b977d1a1db23736e3e69963f18d6525c8afc90a0fa8dcdf623471d96c5aa68bc9e7c214cecf5410e42125c6e419438f28c4b106960e6d51d240131bf861656955dfe5ca40427d5c50418b77f8732af35234a5a18eba81a0ee025918fc3d983d854f1ba284996d995954383ef36203bfe50931c9c37b7fa2741f682012f0bd3e78f77ec1911cdb518f1efaae21d24752d9f51894b14147f6c18188f546934108137496663cb2a5af49145d7ccc05ce6b320b5509afad2d4c875b1e2dcd8f6a2ab57311cf097413df9addabd8c860814c746790f2e19c4910267486c647a6f5f39426fce5eb141d9e78a9788e0ab0f96d8917bd8e95a640e8f0cc91e6a5e9cd697280513460ac32b927bdfa34387335dc2048e8ec6a8f62123c1d9832663cf86c3d1aae456bdd46979d1cd43f64be128c14c5d7ecaed532467a75ff40a28fbf716836ff40995692cc8e5b736958099669a86979d1d9bc4d2c92eac0737735f277c4c42bc12ae89f3f3f81535018922991dca177e290ef8c2c8909163b976f107b352143aa4dc116963dc5b2f66f70c6c79e721c9f5b046e9dc2421a7305c25c66874c91938bf53788668ed54f48bc68d5568e708cd8cc0f0d1b4c3b44a19b3423041c5de0b8189d1c7a1b2c57bbec412664c0ccf85871fc2f499fe4e3c5c250b5b24f580d915f300155439cb3645cb2655804e8d7ad9a4a15b61c2d4c987811dd88612d85ddcea9d5c75752227b5c5bf6a0f94f9f9113458709d3a1dfbc5b70344acda4a294e0c47f93eea3526167f79627306189f60dd660b2402b888711e71644aa2c79bd2dff0cb9ac8141cf79ba8b721e35a3f689fe14c482d6d94545f1a010f44b6887d2af3262a5b8b05bd577bcb7344f30111a211339cc65645c3db50edd0862909dbf05e4df8954bab848c7c5eb12f49392a358c204a01f9550c58e09b90c1635d6bc6bb9d2e99e2fad1a5d15d888b0cf8e49743cb091e801f44358e8561a0a9f089a6bb35cc59024cc09fe99552d44c1c0254c7d4d26aa8d70c4c91fbb53b85c49f16ba70b0f8fcfc2285d00c02a7c860fc8e6e67e90e46dafccc86edd949753937899963dfe249651adf66196d5615d8d5be80cd2ce135aa934de5a66ced00b4c8664dbd0faaefc540f41c85dbee0f8df9db8d6e39a8a793f2362783bca05832146401fe6a658f710545decdd0a8581324140828817b97fabbfecde15aa9fa5f46741e494957bd9301c6ea003893c290e8fd9603f26c669780ab7fdb305eaced386dd9c7fde7eb2b94025dd38767d7a799edb766703c438f89f8474ca8976be09014f2ea4928d03d4ccea3051f3f1c9cb098671ded7b4fef59d536a75f0cb9d91d8808bc62a0e3e162ef791bf6b162ef91ebfadff68ed34f24f3c9227563d06ed1df0b47d6c90e6bb0e2e20fce7a6cfcd2b3ac5fc814292edbc4ea207245e1a3e6fbc8723069569243d5f7085cd13d04f54517f344aa8b14a067d7545e85ae06b5c8c97b2972ea495fb7b463b57275c3ed8200415094a5af72aaf593b0b80ba81acdae2d20766a2cab3fe918ac59994faae62e1f318884928cf10763792da2b5a969c70f9e763441b6490dd72ab530a1d2095abc476294baa6b49cc23dd40b7ed02c6add3c90986d392d40524ba79ba8395dd584e7be6578ee0cb0885f95e7253dd10bbb8880eeb5281fedc280031857807c133d2157b7de19e14f299c507a0984f54801278dd8ba39d8593c5236d766d66b0a382287ad2a79bbd0dd6698c2f3a5b78ed5fef398f1c3491b236a4edf9e87ab93a0278b4b09de355a452e238f3c80f39a6145359348c5319d30f6e8b21a06a20f2118c2b55ae5c028af1d28397dfccaf98686590646364d1d3a632da6fcefb2eb4d63c7b34997ffc9a5fcd040a3b4f2873da661e7395edef3b19682508c23896646f0d73088f3e3c8004f2cbd0e155dd8bce3311b23887768c65716fa8365e75e32a3d2e1e98ecc1ce96c00f6de5d1fdfa15cf97434d1ed7bed001b710714e6eae3595bd69504632044bba925d03fd003f47571200de4c4d3a3e1ce2b45123a3763518ce8f34c');
INSERT INTO shadowlane.shadowlane_jobs VALUES (2, 'versioned', '440c314f9f1d9cc21de063e33d3f604c', '01a2cf126779535c59de484b3a5cefe8', 1798770419.612085, ':bd681f76939ff6daa45d891fc6556439', false, '\x00656338666662393213835955268b06216c0a2e2a90cbf7ed48bbb2f2e6bf7fc5ddf5ec5222396c39b307922b6e99e1fd1460c768eca01b44f4309258e37579325f94ec116200b8859651c4c43afd41def9d8106e51560bbf938c9404548aac05f5ecc3d941545fd8568d223654f4462aa10b68e68752a10e730df8574231fe9ea2da5bd8ea12af8fdaf17698a62b33fcb9e9378d1853c4d6095007f68eae7d383fff86ccfa5503059c018e89c0b80f52a56399717db630903fee2a081f0cf3a0ee9287a269ca08f38f195d69f6e129a5caa5fa0c0ef9d96288627ce4d027efead4abedb8d2b9e94e28f1e909e0b7914d840204a30ef95c26d138a1fbfa8329cea506128a2b4ff14ca7278336236bd81c1e89719c81b6fb803ced98b84e0c4937eede6691288fc8c272274b02a9d71649346ffe55b66f3b7ee52240453a9693975d71b83deda31008f9a467eaf19afed80ad449c8e6ac99c3b0efdb8b57bdaf3b4ef0d82affdcd57e639ace6416f2c59854f2cc3b5bad5723c732b9a440c93b0c03b68b9630cf2c77c429705b79f20634fbda4425a3bba81a32ff9851f6cb40172af1243bd9cf43505fa7f0b9620d4ab7bf0ed73872d863d2742308050562f5dc3adc7d7dbde7726cc6572df7356e54fbab0bdbf517e3d957ef615d098dee4c34e50c514d1dfeb8594a1b352afa596793c3d0351f50216e732cf256557e49a7f2e709108c946f8e826fdc784dd536cb81de9fafe02e5b9ed075765cb2609934aa7feb1df14823e4e59fd9dcfc07fb3cd1cecb6d67bd2fb56cffa0c773392c09e44563d861a9bc721ae2072ffc510e3911a31df92f08c7add128f8c2cc1538fb2b6760cb2621829f393ebcc91ac8494acef9a5f64ad53eb8fbe9774860981bae657854e9ac629e3ba10a57d09543e2985e12a64db6399317cf1503512bfb4751df2b84dc92202fda0c4457932c3f81c4a475f6495adeeb427149cdee7c56c17f5031777fd6c094faf6797d8f2e244a6cdfc128eb9237e3b95d411f166423036e9680ec1dcc157f2807576e55d926a9a358211f1a3d0f38856271018155c9685a55f22fb5f51aac6f403af779ad2367a11ba705c6cfa6eec6e0e6a3396a005116c2c705dc8188ae5eded55b0aba270e94b608fd1db3c7fbb70a25be5df9c27c9abb59db6b095d094aff3f42e12f8be4fea2e83d319a48cfed55dadb002070925b58b2e5a264be36cae9d7eec6cacf56530a6a444361aee4f6c51597ddc3a46964faee27ce70d8a56a356841663e0e472cace28448b8d835c662a26570fc91e1c944aab03fa729f959775904376e521e62a7b67ef3f8d8cc5230873702857715a8cc934f0c7777b96ba816d494b0689ccd72fafb2005ae3a87856281de70647efd29108f7da6a514ea55745888c5af0a3c4f5b9c87577d94adf6df87b836c9e933560814050d798405c88da66b3fb6869cad98705dd7cc40265b5fa928c4b0a751848e4342d0ea6d19088134bd7fef33ce8d9da0657836d5d01da6786ba2900e8256201dde5361156abc88f1117657ef40de418c4f68d45faa425526e92771235b760a17bcb98348fcaf3aa7327e10a2cbfe0867407c889c6b487e33d6336213c936880a61e3f557f01c5bd144cc55f1a7623e1e6630badca96af9b8fd7f77bc92e271b47c6feaaf2b9281130a856a344ff340b499f54aa32fd5e18a1e780792a50e8bde3958d7607ea636ab38ec9503db280c19ef8d9316a0119b5383cfc4d1d9bdcecd4dd2c52ccd3828fcfd4730002c715cbcb59d9fd77c61ac43a5791795eaffc642c3d475c1fcc4d29dff0d9c762e8693e12cc72435422e6b11f97acdb7dded6bc857ac5cc723d981c4df65ebcb2700fbfdd7cf1e851a8d9ee9a6c4e7ea123e9c7f00758b1684b487ee64983aac5bb9fa53e06f0b8fc828fd4ceb2c419981855db126d4fb4009e620ab812471d05b4dad0bd45345f4ba6612f2b3071413541339d28c3a7ac1d08f8a24b3522abf61904b6ff3a53c03229aa1c72164a2be2dea50fd63d25543e9cc002cd95f50060c56a5168bc97cbec5fa477a72f439c1353d7559ae6f4d1a00137fae7aa502b2b872175b523e8366e1caf9db158d822b3c816ca2d7c157187e3391517eaca32475ae599fd315ba6c3021f9b51da5e9eb938b054c1a00a5b8909623e54eba6e8bb22566a07b24d1296aa3e34a6c1f462d29bb9aee2545b66979432558603557e316df03178f47061851cc0641a9cc267e363bd46119f556ab623e47621b95dcf53c8432d147eaa2cadd0b1f413be6a7bac276eab62c652a90fc5e449c22bf10977c7fae75c6a4779f80fd137485294e45dba3f183110bc0c284df1354e5f18cc44644de648dcb36aa22cca23b3cec19f7bb15535897e3b30ec242a1654755ece0af8552d67027e3216fab0df89ee79b1c5a058b6abe3e0c2329f0b6c76c420a9c0a190abc68aa32b233d5f4f3aa834a121c5c648d6ac06c54190bde450b0ac6ad47b62fa5dc985f723c333c3433e5257dab4f7a1d92');
INSERT INTO shadowlane.shadowlane_jobs VALUES (3, 'redacted', '6e2dd5ec33f6821dd6c20e893a03ddc9', '01a2cf126f56da492542f9b3ae752102', 1798770421.651516, 'c14603c0:99f83b800b5c16d733656a8767c9ef6d', false, '\x0065633866666239322c7f056071beb74ad752e3ffc94c7f537e86421a657012be2508b831c4db903779af23f7eac636780a0b9a31a66c7c64d398515f0fa376098db876d77fb8e12e4d91500804001869586001c61076863cda3b0e0d671a87348d9a076989277356e2b16114136ed15dda1634f89cdbfa8c693f3386a7675e0b025bb38c67b25f739854012c316cda86eee02b500c46440cb77da971f1713c605f2b45932bb4d1d8b41d01af582e64200edea74f199fc334dc3d7a95f7eb7f318941cb16ab5e1ed7ebd93ca6e5b30bfef8aa0b444917fbc2b3f5d2590d6de055056c7cfe1a4dded6e49adb19d746ce18af5cc7bb2972a45af91da0752c562a2021c2303e169da8424fe3c1915056e301f55d0cd88799f56a1836fc1316f0fbffcc16118ca1ae679ddfd3a685b861d37dfc83491e21eee1768d060d6c844f2010b57e1da6f3d8198c8cc82b55e86de7e504054a39c2f2b4c307b86325d49b05c1dabe6abb361331baf21eff49a8ee30199ba8ecc20b580025bff0a8e197dee86f39a47762b107ef6c6b3490694be86788cf1c27f036b0b6f3f60d87c9744efebf86faabcc9e50bf7dd8158d0cec5b0636468cc445777a3f457a237f9ac1f6b2bfed6b342d8aac3d928cc3fd50292766c29785611a6a746f634cbd388aba695b165bd7fe3df936559e2bf39ba3a5d64e4048b5e72f8fdf3be24b9d136b06657725fe3dcec6bad84d34d0d44f2332698d47401591ad338c361472f539de742c1c597c9229e19cdd4acaea25c488020f1caaa99dc6e10ba0d4759e9982b6a542ee6914c2b0f28e478e5832a86032e0532707e64891c93e0234be264ea36fe69adf4c0bc97219a303f215e03151369e0611de2597d066982b2f25954e1a6f373a882c47823034bd6dc42a32623071e77b91c8a7d99b2922012add562a08a417613ee14bef2373f6137ae149f8718c6612a4c0e41fb5731ca157998af0715ff73197c0529aee308eda2639132c491a18947f8d38b5b950ec759478a852e07406c420de9e49975122ff19bd3f67e08655008ef0c0d3034d0473435aac14381c09fc32cfd7444c340d7bb56c3d304ea1e84dd98af79b2017fb7b523da49786aa47ef5ae0d63acb581a173f14ed88783b1af7ef7c7270e5154a7f4e0cfde717562d894ef44d90ed8b8e5af3375da3d6bbbe5a3ebfd6ce14e4e057b4488a274e1f1c35edd02e46ce66ba18abc75d5b9133e6c3e0fac96178894e58e7b7f3ebd402ac5d1de8c145dfb379abb128ee151ff838e83969e5c4e3cafa0e2cc3df4e11cc169f5970510ccd5591e59995a58b1707a9935c1260f4c8eda6948829b42b5ce376e44c2a113385118c6f0dfe5d4b4baecf8a6f64e29d7361e4895d277507edf6d43cbc3f7e02c3dfccdc79907254d5de14a78831d956291a6edcee17dc062295e4d100539a55067dd567a4cb80c87116f8e9aa4ee7e119a90eafc0aed81f4288469a6b64d08e0cb80eb777f3a883445f001cfc8024807cb8d35197980f5e5de265e87890d71c90afe043b1fc7a11faf9637e5ec2599f8d8e7bcde72434adaf2e5ae038a72a1e0417f4bc1e0cbc028b3f7013b7c7619de2082e62ebb152c08127c676a94afd64586c4bc56b70d5e7ae1e6a2b1bddfa538e2c5bb1f8f7c460e55de18c5a8d57f49c72e9a00a4b4137de5fe6c976b714e76d2ce1ca67cd594bca6ed2c388f003adbfe6598e67004d8c02414669ddbc3003c14719eae03c652539b0e6170d3a6dd3d1e0a0bf8f03d9e63a73b279618d74cc398afd18b4381b5b74e03a8d8cf22bc7cd697a73c0ce1d5e63a84191958d6523c3439d05c738da34387c38fa169e0d2d0b3a7a9f0811a25e39182e3067fce1c1a10c2a4d11355bf3137c31365050e9b94354b9d351892f074ba81103a7528e2f6c127f55cd6f8f72f87576fc21fdc4215c1e7cf6c16e06c1bf48ca158f4263a531b32d91d142a1f6d32367a38fbbf4b263ddc9b3c68de1bf5c1fee9b2c27be718ac1bf98a098be90657b99d2ee27a760eddb15c1ce6a4a5f3dbf8b8a7568eecaf42c9882102709af8575e74e3315fcbc402ef7a34bcd244ab8907772556a97840b709630f900d0a92bb6f18cc2d690de235016d4d620adfb8632d8255155fc63b6df5d1c0e90232582ad296a21a4ae91fd528342d02dafdcb76d8b7ed05e8b53851c116091766b969b5bcc0b114c6f9c74f6e95223f4605edcf77b767527a33af1964dced37878300a1786c45be83be30691328bf0ac3be913b873ad648e79f315c6c808b4ac334483b3475e7386a657b03ca4143f575459727341ad511c86af5229576fb146dea5fe06fb04efc9328c9dca70d3a7d4c35d99ccca6ef87f75e4dc87c9cf8877a1d50fca6ea49dbab06338dbad07e0f99ada485ad66841566e5584edf3c16be4cd6e80f89e8a0c6f571e2c82108670a0e1d36d0104bb2d62831085cc4071ad03d894ebfad2e8800d80fcd1b8e56f7a6772f9e044e91ab8dc815c7b3ea6fea8061df88b347b40a324501092bf5882f0d909281198c9792b7340889f2717ee4bc5c8f6e6d44d179865251af3589f3349249812443e6c6e005ac87630ee899d3786deac9d4523dd352b');
INSERT INTO shadowlane.shadowlane_jobs VALUES (4, 'redacted', '6e2dd5ec33f6821dd6c20e893a03ddc9', '01a2cf126f56da492542f9b3ae752102', 1798770421.650889, 'c14603c0:af4f97f500c746e3cf30c52ba7b88967', false, '\x00656338666662393200d662ca24d82c9dbee3bdda344fa394a261190c5ee5d6808356ce639ff98bd12170e5e69834048b1d59b3bdafe5e6121cd379d748625c89df5e171d8ff943ccf571e26321cf7252ab4cc842d9a71c808c2fcd4853e2dc1cd43e0336fbcc5e738a101c0b99db9737b243cf4ac967fe8b78316696d7fd7b4f431b63154eeb1e8ebd04c9386c9619b402d905bfd2a516c6dde91490371ecf0c079abef02f6f34979f02d93915b1b223161421ddbfec6769c1a3d08b7358ad5957e275021b4089d965188cb5c7626174fe33bdd3a8fac2542da8fd4604cb3bc1a1c9eddef2515deb2d0f45b418f15d2399838ac2d19b5c0082bebf5b527cad825b5e3c591bd51f0235e7725a7048a77e64cff0ddac4e516d5d8f605bddd8db851f92edbf2f397eaecb158129ceac4fa2fd82e1050a3d8701241496be4bc0f91a583c50ff4e3d69acaa3a14dc5cb3740d34e27d31c3f89406724e77cfc30d47122b2d376a6e7f2073f4bbeeaf02c91d6fbb1f9809d3e3b4884f8de0f86e0af3fa92e07121b3d43b4491862a6094da527702f4e7f9e3a09d15bc087efce2140949a08d6067a3f646683bc757323a440cb499213e86701dd081f8f7767eaab916be991d88e016b226b935b8ec098cb26a6009aa7f93c396b6321e767dbbd124b9fe0634f06f5f5d805ea27104032a02a2bf6b4821a7422176b84b911684a095b987489e1c722450b143a34cb7af77886045b3543bea90b7f4a00dd26bd78a52b2c996e21fb14655606e60a6af3435d909ca0ec846918423d9e022085c507e2a318e8569ae01e5889dc2dcc4e9397db32744ea80deb16c26385d04d6b45ac934298a380a5d94b63c35023021a69d792e0c021f14a3f94907c14843750996a0e191666767172c86bbe3a3b3c614db8302518228add6b95cc35702b5bd9a58d88a016aa939c1e1396661a7203ed74441e6cacc26bc1190acc531a7b3cd72b4dfaca397d7ca490b1a05aff8f338dd40186f15f018d1e5898aaccf677c029f20f6a3e06ba48e02113772b9a45a36b6a52033d288ef35112396279423d7a542e8724f1c6a29e9dd749ae284f1f50a4625486d86fe46598c2fb8b4b726d4da467cf2232957ea37594941ad75e9cd5ef084a96df4fb734b105c260b917fccd7bc91eaab0cfb98159fce55d87936ef87001ff791ad52e1e51f62c42a20a6be737fd94fac826a56880294542f594d0cef30649241fb2c72a50ddacc8e50833fa55efa6dc18a0439b6b922fc9a5ddf3dc23f546379c7b5631b7848fbc94fa7198f51a5d237b41ab1e76a442bd52818d97751ebf054737a90aab1cef817b8e7744136f4125daada9943874ecfaee2b3875d77e5bc8893ac01db0ba75c09853d92f619c940ea1f7efb082f1511dbf2b7ac17dba2caf78980fd09b44426cde96df5a9d84f164199ee74f1634361b4e23bac8e3017cb83a2d195e0da8601b8ed757dc70937c86edb1daf41c1ae8c599a7c0bf4e0b825b65f7d07ec5af68db8c4aeac71cfdbc53dc8528d0a1536059eaa81694700aaa84a84c2bf61d025c463c5bc36ad4d8ae2521f8a183d389e486e30ad02fcdb8c0ded774c23e36efdab6589fb5eb194dba2146498506597c054f4c702e3ab7008ee60474495f10e24f1677a9322aa0d6b060edafe2fbd0bc83465f8e2992f026fd4bafa018644df25e14c9a795b2ac9290bb977fb75edc1421f9a8dba16cccf81c46f80d7a4f83a983f5470710adf3087dd4a5c41a2d404fe684c59daa6e2bb1792aedb7da6f3fe54535a2f097b0efe4d73fecfceea0db37ce163eb16e47a3fd5dd0ff088f843b853e821eba5a4f0d80a6124d2d56bd75ab3ae80311e2788fbcdf4f0bc8551213993abbab8f67415bf629bef8a8966fb82928c4bb8da4b5a66302fa87a42854db797ac3e03876d220965ec6a2517104da8cc819f2d21f4cd038321be6bacd88692a3283dcf8143e4eb86b4c6d8c46e931411f1add69218af06623275171ab69aa38a6cbe42d6c48abf04391e935427195f9ffdb599958be008939ecbe2fbb660e48cbecf6d9e6310f2015a9829a23dad6f74184bf425a817db6395bd26f4b53d936c83c8d5fe849c067636e0a037eb037e71243c243813314e467264ac55fc96a8a967a44472200ec86990798d34293de083873c924bad12f5e88426485226391ec19fa7263cf2be1e86e6b74d10de3d9e1e3339067deb59bccefc611af48e10b3774f9a7812f182e9eb681754126524583bc13c582c8567a15c858603fe73f15dbf43ad4f974ed98396d79afa806f394baeef5b5a2b53146c5a112fcf490b32271b2f2aed8556f299faab1ce5a3d5e4a11cb5a8855d7d0aba5dc463e72b4d82fff0ca06288e54780e19073ff8cba1bf28efc457b4ecb4fb1cdd3e602c1864d282ad6d3f06f5cefc6e3b4c1f57deb7803a9ecead5310fd4118ac119392fc0637ae61e12f044955b8eba5866dad4ce53f2ec5f46ff5ffcd3ba45e7d594e7f168fcf688104d89aa8227f361fc0cf9199126e5e48c4d2d25af7bd144bfeef882279823e805309a9d821faa34503184c7f2f50f6b0b35e9aa0185c9527345f298cdd7bdab407540f24a39737baeb5419');
INSERT INTO shadowlane.shadowlane_jobs VALUES (5, 'asked', '892e3b221b2288d1455df2fffd3f744a', '01a2cf127dc864ce8fd14a2e9f0e85c8', 1798770426.050171, NULL, false, '\x006563386666623932b6eed239add573dca8296f5f41ccdc851e1c109c1df0d8cb605fff48d03ff27c4fc45ca7660ecf205b41064899fcd07bd2b7fbb990cd6763f7b4511c2e35a20a52a6731ec78faa540d2711e2cc329644478502306c6436b6f6f3243e55b11beec99372a73af845997c064d5404366fd7ccefbf49a1f03d831d512970f3d03f4323c6843d8571a9c297648dfba059be54c7f37d53c2a57abf04c1e1c1366f1eadccbf3b3de42bea06c1d87c171bdfb281663acb42a3fe07398e548df0ac2adfd63bf2c725adad4cc0956a6d2940202e8277c4c4371c18a23a0d36eb48724e4bd6a1cda1a99d12e9cdbbb3208a9835ef7804f4e63d726eb72de7bc5566a72f0de3007daec6c4dd58ac53bd5590d708e835775d765eb768e62af2131c9712cd8b54ae8c60f9b7372c07f0ab5f8b4962bf0d953dd8366e467c18789790e7d99f6b63bcaa55279220caa156a0eae315fd8e585d3675dd92db94f21508f18012e29b7872fde1464afa271a5d7db10088a816cc2bd866f9f85a36a321a19457d7d91d20af2d0cd2e967b55451c5bdbfbd5f4e5aac6c677af47877440cf417de3ba8c661c401c62cd218dbfbc7f71ba6cb2cb6b169bd006360ab47a8399290568f2e908ffe1e6ee97d54d6814beeb216b9ae59aad9ee98ef47861a1c62f72e8af0a0e51deead2900e430c0e75a705c47d0259c5c2d4759ff13065612d31d5aed0cdc6101b80bb2b0963e67f21695a4c835971de3e3a467a8d2aa3a6bf926434f12593fc63f138498891d90020dafc7c3d5d934394fd5b659c95a9f48f35a5302f8ba5a5c7cba41db5a6b0d23399a19b3c897c8bf3f504a8f9c0146ea8f72f9b2ae9c70a452737f204f70aaae890088781da2cc53fa6206ed122e12478361108e7317895eaa01037c8230bf059359a417d0c1a274e03ca5cfba5685393effabc6585bbc41ed211d6c391f819b927827900f7fbde10c2d9be3217180210bd0775191fb70b4244336cdb8ddc5911c36c5fb2bb1afbecd7801ab887ec4a6d4bbc149ed0984224d6140a37f8336915f41a927b486b3c85c1cd1ade734db68b526bc820c45ea91c2e04cb6566d44ed179cfd7a101b46e00b332ccaee12619e2b890a88eaf7947834979a4ae62f54dfa18bce0671ee237ae5726ec7b043d7f964869ae50084c5dd10ecfdfc5d19d9cb8ddf83c9120978ad7c10fb914b38ef36605f1bf1c69514f8842ee719a96a7ae39125eb1656f7ec8d648787d251dcabc26abc04cc26c14febadbb58e89bcb238ebad7a7482a7ff8a7370d6e888f867486e804b9f24f393e8f0b45b323c5f8fb6a8006790487ec20e177a82c73056c2b510cf2116331c129d476f57eba0b572fa164855210c50a8d30ac9fe16ce8b17866913415fb48cc785b4eff7818a3c565e400e16e2bc2b4809ac46e4997f84df19b2eaa75b5f14ff0575e49978ed6ab0c1ab483ec68b490f817ff85b797ef9d0cb0a4b88f74e21d9b628ace7e274e2d6a86786392ced044af46d8e70c4b378fc032afc40d60caf794900faab766dd96665e32fe47aac54e817d5476ad8735139af42b8b61c28b5fb97f687c97146d3d366ed5dceff91f047679c7764a19f21b7fd37398ba8a824cc66e523455d1f9eefa8f9ebed94f45030d35d386325e5d84833a4d54141e88f9e156116a4a50e0d3afcde19f852921e49addfa54333f4a3097f4978a5e7a104bfb6477cf19426e5240e796ca4e0a0e8a17ef56e3a48f17ee59cc200937cbd52d7af43ed05cb4d2e6fe4e756b84cc4745074c3daca2fe29495f0d608dd2f53a3d38497cf95569868804860bffb7734151cbbf8a783d36707648298c1102fb0fc66631a21a0230aba949393ae480ffa49aeae7d3ce7f49d2f8a479e24e406c70bbc3d953c417c5fbd17565997d957b8005ecfa7e3282f7c71e9ed8b10ef614b8fd8c32be8b3e6ce84a69c2a4b328d65db48af2a8e15e19bbbf5641c9ec6ac4ff527f30a5f7fd1b30f88f165281cabc2c60b6bf14a2c226bdc0d730b339d737ab77dd1d700783aeccc226e907bb83a76dd3c1e00461ce37068babfc5928e60e2d3e9c3ece6164275132f8a07664779afb4a21d0c66d533c40e3d6b335dd60d28c9bc2b0382907e197a9d9957f2444a2bf4de7be0e3de5d1e381844294842f26d870f3f40f5dd3801e828c7cf118f19ab05a908860ee484b08874cde89077a0ed82c39949e9ad737b9dcbe13ab46bb905e81f9935cdd8f6a69759ca91c7d75fdcc5c60dc9ed8e92ab1839bad4b532e04ea706280030326fed426187ec07ab43ed2062b7b5a1c2ea41ec7465f330227f3f64093bbe1e1cd1ce4933786b934d32e6a2cd4e0aef22a76444bc32128634d913fe3dd8e78239d7ae685b6dc6a80cae321205a15943768c0d7a7ce7c6917678a362081fc8a293c5a7e97e8b8f9675d1150c97053fc1b0e5b745aed1fe2b3b27ab4a41cc172ed1fc486a617152f6dcc9da33deaa010b19215ab730a31f07c33ee9bba64a1897ab82f5b278235425b7b2459ac1e5e150db6efdec464115ee24d60d1ca32c98c5f43e0aef2f26717632c79dbe77183603e1ca45b94b5e47d6cc99f487496f4575f65c45ce32b197666212c74b8842c559f734df4403382e08d71cf379beb7a253c10b629812b57580b6bc4c371737b22524b66d27e1ea3418063ceb85fce2a7e5360ecb859c92f0394aa78095b17475d1826ae3083b625a907ad42f1da5152403a245d5af3f0d679c953e351b15ff03449317fbfd8273529e9d49397fdaf2b87c6f15ba53b664d5631da8b24de3b92646edd51ad7e6132f08335b0914651b88392917e266cf93093281a1c62c5289a09387ca1d4eca780573dbc7e099466b8f7260ce7d2f0cd7bc244f68a9f15dc2ac61a576c3380d814d062fb22f5ebe94629c333d64479fd0676a609a2ab36665dc1cff63fb07317189614152b7b58ca36d8238d133e8df6db49f6ff733ea1a73a150f841cab15e5dd840810bababf7df4af674c0c9bafcfdc52270fd44cca25015c85697d937233fc69cbe6e137bd83a199f0a837ecd1ca018c7eedaec6090ae4cca839abd1cb3b52bab8823bfd4d53ce48439e160da853528721850d0bbe0b3fdb732590f59bc84dd5a0c1187199bd2cd0f5b366ed32d3d977393568ab99072653f95215311e5a094151bdd34a6ddc4383ed58faf6233438d4f809a6fc7d558f4c3676027db416de8c773c11909e6626a509769d0a0daf23ae5535a73353c0e8c4e24b6f4e8bf0e01c6a4aabc905cdaa9250601b0b20bce07a3379d155cd5e7ea56dfd61da21f2e743aeccbdadc080f42043d96a3b83aac5bc94af887e536b138211209f2986e70911775c51f7ba8536c9984c2e9b541ad205d094e2a8bd370ccda44a4d34533ea83a56fe47d1b8d439057a07db23f58ed8de7d4d793b7d1e0afb0259604099d598c74e943700e9e7848dde4efaa179e1d972b10b168cb7a9dce25233b83ae84d1aed44de4132b099d52c8abcd3a94e5d7ddad672fcaaa459284c2c925de201dbdf7141422a20f811598efdac');
INSERT INTO shadowlane.shadowlane_jobs VALUES (6, 'asked', '892e3b221b2288d1455df2fffd3f744a', '01a2cf127dc864ce8fd14a2e9f0e85c8', 1798770425.30686, NULL, false, '\x0065633866666239322d86a4098db28e6ce65e87c41b0103fed4e7f2a3dcfb2449e55bf1b5eef7c7d9addd1a8651876ffbf2fcd311c68bdd02b0d894cc40d4fa302b8063ec2389f8639050f1238e93fb27b1546c8bed3e38e9703f47451334db07879647476b849f861facaf850f89abb7ab30717239970352ca89c8d62a5c93bce93b0f5b378d077cc98aae70e41acf132eb76e273b3dcd7a22b674588e0b49b8dd66123087c59fca163f027222f99dbb332de38a81ec731f054e2694ee6fc1ef12bf413ed7d64380d7268da10076b1083454dcd151348e5ba3d3616c3f9ff5909ca64a76adab8fa49d67885f423e44a51a04a102a4224f559641e0c45be091ec453ec6c363be0481a094c2251eb94f8a053e63e814f61a178a9ef89147c2b8031b2ca2a1180fe98ddde2cd478209760e9b7a903f68a8f38ed42172b11b89706d80092449ee5d8a89a5192fde404e0d610b54098d7e193d6f9e4fc1caec6df100bcdb231a7f3cbb42f2126bb9a035497b31a053b12da5f4b514d44269e39f0014d4d01afe5b9989181b1ecb3c2edafb0a6b3aaad638f6bd680e50a439f8317ffff4b0013033d795f6bd6dfd675206b2140444b4498d20ee7efdd89edc685f6f6fe7dad2cc07b6f839d7e27bf97c2fa650fdf8787048fb0f22dcdae8bb559ce0116eb2cc5086fcd26c857b81478f6f4a5bc545508e6f4d2d797b4b6192a3b1289f8f34035a83f0b486aac44c13e0d334ee3ea6286e7308dd8b095ebfabeab82b0a6019045e780ee8405734d4347e98b3908f86d951bfb05b3afd9c009248dc78b82eb0c2b81ca5bdb95ec8f260a13e8f836e4faeb13d97118c1cb990be6f6ed504fa4f12ce096f2c004df80d8613c3db46161ca0ab20f64315dd1308e1a0b2369272d0e977b4a3ff7b80a565504d146ccd6c0deb58a28d3fe2d28f9d01ece7edd57edffe48c6f05fb200b07f4478da65fb7bb530a47257042b1d003aa94b1434e21a8f4b130f435fcb095fa5b603326a80b599cdb473aae96111467704e5dfb6d29cbe7539e733ad5ff949ab49c305d26b0b256276ee80b55f389daac58efc5d21fa0a7055cde60d57467b8fe858c63f6c416f98e616a42c9231eb8960b48c0696a81bcac5ec3edc20b5b2f3ff0021c62499ff8c29c93a4843931ef17141ee410f3b8f82c59a3b501dba66f68fcd34b402c769674072fdbac5152eeb7460a400af5181cd98f85bf3a6b624ef7d856d885c9b714db7ea83dc7e920b213f3981d2022145feeeaec967a549fc4e96875ac7f4cd0dfb5dfd6a0625773d98024097096b517082df43bcc664d855c90e37e796ce42888082f6bfc268ee727d8eb022208af28cbdee0f7c80b344cfd173d29775c64331c10dfb393fcf8f3308b5365b7984aa220c89020834f544410a029d2137dff024f878344d481778da98e211859c857eb05faaa171b22b58c21e8b9791f901b88104b2d790c6a47d6c4153d7a52ea5b969c61acbb8ac2494746a1df03dbdf8c976828c8492bd366e2a4d38a306a079431543383adfde589a946ce679fad17d60900a521a9fcd166375a8fe83675a3fd78d9f5464696f6b112ac9b35d2d7d5993e57f213c22986b79d60ce3400d9f4f73d9fa9da06c82e99511b55d59e73c02a0cf2ff2dd2c8b84be2c87f2405da80559e8ab60a22d698a367a12534a0d8772c6e8bc3bf0c1e707bb2bc463ace85fe8c22f777e2e38b1f2784f30f4e7ddfea88797ba40f27b001f191243591ab9bb3b24f7c88e6a0b613ab6451ecbae2379658d472249d6e4c2c95817335b8e9be4fe2388ca1aa42a6428ede47d31a0c1c46a16a651747e00e556e0655f790ce1d39726b175cd087d2bc54281785b656e5e57eb2b50f8f2143049a8c4ecc226a1308f69bc465adf36f53b5d9bc0fc7223dd68df8a89b0c77e2a7619459780849c345457d22de65b5a692209d5ccb7e0f0412c5f6daffa35b6f2cf511380b00a2f0f3ca58c42a81edf2b53f862eccd19bd75f84c161ae90b4c70fc0efdab2d5767a5cb56ed21db060b149ff876baa6763db6e86654ca22a91032d4200565dc84dd99d301db80bc4f70a70fbf478bd9b713d68137662e75c4174284c6d3ba1bcac96808f64691a9ae038d4b88b7d3638d664725283b21ce3de90667c279ab54302d265a9dabeda039fc555220cd7fc7ffbbd799ef15617e42fdd02670e797a122dd85fe076e6e7e7db938c05cb6dec0f9404d6c722711f303941b2cea3cbcedb48c62b12e576b508d114cb4cef0c059c0f3688d779c2d66443f995c62451c8293992a11d51f1b64ef02952490918bf2cdaee690ec95a9578071e2031d5014a2860fa2e3b9a5b16390e2a78d6408edf682d0c183589e4f04adf65d455f851b9156e107d1e7dccd991daf1142abc172244775b758b4f3119a725960d5345ff1a5e992e6b705ae8d2392151ca491af8710f6a6b157f4bcc7b05c81ede5557dfdd3147ac47969e811836cc7ce0a8357916fa4b4e73c86c702be4b54fe73ac04fdf107e23fdaa9c7491f7e7a26d8204ee156b7a11144330bb17ccbc75d0857f5dbd6d9cd1f6ff69abdab5a9a2ac264eddc0d56d3055ae500c19701e12d342ae36f033da46a739b8208f2483e6ed4283a00e59150b56da28cc92aab21ac282dc14a8d41e54e45f4487b9a4ba2800efa5c4d63d9ec0eb115d810b61dd613e3bdfb62adcea38895a119f8ef30c55839f1d09d75701325cf277af24fcb475debd8ca1f14be034b75b7f10032bf1a7430e445dcbbfb13984c6b6a3d2fdcfcf773acfb57c8505244a2d7e51f0b4481a4698d450db4bbf467f97e729f44e34aa01c3cbda7cec7f5b1460cfbba66947ecd018ddcb4561897c0a25e266f4ae6bb68f648579869ea019e68a090dbccc8ea0f8555f3e1dfeb6bf588c374c19813704d5b5b92943e40b43f376ab03c35300341d2720b89c8629d84eef89aa48fcc7106db0ce92ed2ccf0e8e600a33d9683596ab87490d5caf4a619c6756b52ce09f9939739e2d7a248a9cbc7c55e16790de60fea79c9e0757f13a96dce9333561ac044a0348ae3adb8fb16ee63e6e3741b2e8406bf26c098cc662d389e4878c51a3de270823ac47e20efee8dbc3ae8f37040ea5661b75a64274762a1129cfb1302b071859999e0eba7d7d98de6a1c529b73f15e2469fb4094a45c9f3b84a579701fd0cb1ae8f115a164c261e300601bc71dfe4574adef43c840264f51a77c495e3d01f743bfda8322b9cac05b82f63dc5a46385fdea42d86a5234a81f0c353ab75bab84341ac53ff224d5163dfbaf747c2c871067b3781bc92136ec6c731b889d5e5c5c59e72924c3eeb63b088e01007b3f057973383586b339753b583af8728e8bdeffdf64189ffa953c181421cef39f0642776739a3decdb14d8ddabee34c573e3fbe3fcc886c169d59c9fa9c8523b30c09df68bf4fcea4eddfda5999c3f3ad69713c1d81e3ee9c130689921f7bb1dafa4100c83af332d19a47f1162f252a466c4351864a7c700a692a9198d29bb1f940877cd8a4eb73c2961801ef31dc24fb776762413f0bf29');
INSERT INTO shadowlane.shadowlane_judgements VALUES (1, 'e34a7c8daa9d7e908fc307814417eeea', '\x006563386666623932c3e91f29f3c0d342499b842dfd1e48ca25c23ae07231c3bf0e26f5366eaf2cba7ebbb94b90c117288754ed84c9a65b22cc0933fa32faf075c08daaf3d99d931e267d31afd905b19477c6abb321aa1c8cf855c42151e3b0db10d71acdb2c4b7f30d573016f8c4544150d0c5');
INSERT INTO shadowlane.shadowlane_judgements VALUES (1, '4c3efc47f979c7059bac2bff44ed2528', '\x006563386666623932ad952996837e6f083f0856eecd31a58fd3790d1dac6cbf55b5595161712a7e853ac3fc354420f8ccb4abd85690a8f3a264a11639eaf935672ccf73a647bf9b0dc942b2fda32cab0cedf02e515efdbde2abf4ab276ed9594b31c3b34f3345e03022d8a960a508a59266ca38');
INSERT INTO shadowlane.shadowlane_judgements VALUES (1, 'd11327d5e7136ac39055f0735bc6a496', '\x006563386666623932a155c46cd87524881e5100409da9001a3761916e9553d484603ead4d0eaca3ce8b9a79ee43689a9861f11f1e8f96c642e92251fe63a630dfee4d12797f0ba6b098bf5446a3e2158fb79b51c1a12fc2e753cb13529efe249971a7ac');
INSERT INTO shadowlane.shadowlane_judgements VALUES (1, '83f61419b33c3c1b39093b70418aef5b', '\x006563386666623932b88abe5bc70694e194fe2fe598ccd18d187e42736c780c7fab8492bea21dbe8ad4d12ea06f8e1d7cbe7bfb4bc949cebe4de1f5159e2f10e59bc76d00875e9408a24b890b2bfd809fb248c67105efcdc97b228773788004393a825f');
INSERT INTO shadowlane.shadowlane_judgements VALUES (4, 'ef3df58304593558e2697dd73374cf8f', '\x0065633866666239329ec069b9cdd078012c6780c247417609e6c5f99261957eaf35513dc005316bb1f861bd40c0682d03b2fa208408b7f6afcf9c154b4acd5947b1f13694aa5a5f65277477359d2c614a5333c1a495afc4ed93f898b9703b638132cd12');
INSERT INTO shadowlane.shadowlane_judgements VALUES (6, '10ed64b9b83f7bd6cbc169dfd2086207', '\x006563386666623932087ef0758e53636bbe6e987dfdb7c30fb912243541c1f66818b1c70cd251cd96897019d0173d5aaa79d1d68e605ca54cfc465b6cd68180e74dd20d398ce56335e5c8ab8d4446eec11e2e249bf58d53b0e58422f582d94c57838c08');
INSERT INTO shadowlane.shadowlane_judgements VALUES (3, '431132042706fd6cfb0d929942d4efe0', '\x0065633866666239326ff238ad65cd97e3cd80b09a6a9e411e55b0c46d44091aca8f63e6537f7e534b5370769c824065de3f7150abfa57d99ec70a193e29e5de2b80922a48bb14d0272caefed592a1c6eed211327d970b321b17ddec9eb6f44c30140df9');
INSERT INTO shadowlane.shadowlane_judgements VALUES (5, 'b3208876804dc02f672c42b3902526ce', '\x00656338666662393235d0cf17e09a083ace82cd7289cbf28486fa21387164ffa029841d8f3fac336eb2f337befcf67eba663174e338a865b1b2fff978e89168775a1cea580f461bc302539c2b2a1c740870a7dd8df52b7fc3ad4677557ce7b2f0d613b8');
INSERT INTO shadowlane.shadowlane_judgements VALUES (8, '6cbffb5ed7df3cb939695e8ae9784dc0', '\x006563386666623932895d13cada649ee4deaac505a14f2306d1ecbfb4896765334f651532059807938393c2ac9b1a0d6a4e83877b7b1307c64a2e4e36c1a420a753c8a0702b8ca41a9f3b70abff51cd27a0603b1acd3a035a0c02679466d5119b983579');
INSERT INTO shadowlane.shadowlane_judgements VALUES (7, 'b25ef678cec28112d8fe4e11e14745b7', '\x0065633866666239329d286d90b951aaf90d5091fb006bd6e6f64cf53a6e15b40279ddb5396363202fb6d78396cce69bf64fdf0f44689e7576b7f47c081b676e55495a9e10b459e79d2255e803686c94f113b5c4dcd5099b62b66b9c8ee80f46ca880b0d');
INSERT INTO shadowlane.shadowlane_judgements VALUES (2, 'e92c7454a4522046e1ed6203bbf0bf0a', '\x006563386666623932de296a228a553abf6f45f4745bac1a4bf98243c076c3d41145e7685edaca7bc79a3e039db653bed053779bef33306dd8ff3a880770522c15298d8625002d7c4809b4471d83fd80726d552f8db0d7e3552674fc47631daa256c12de3bbfc5f35814451204eb9daa795e5fd1');
INSERT INTO shadowlane.shadowlane_judgements VALUES (2, 'a1d1f8e842eb4c2f133d0bcd3286260f', '\x006563386666623932fdd40d0e442bc54864a5d8a86a09d13de9a6a10ff6dc8fd60b9005fafd07e8b3104e2d10457832eb647cb3f87d141d34286cac625f2f80e999bb7edfb7cd953ffcf8f94a121b2cdb989f078e8f315538d81eada2cb94e068627c54a7f5c3361a561b7f092676a62dee067c');
INSERT INTO shadowlane.shadowlane_judgements VALUES (2, '2cde51affdf8a87aa07c0a592f52d5c3', '\x006563386666623932816e7f99540511bb31f833baf7afef45f4fae18bc8a82d5a1bc1101e727ce042d4dc5851029a5bb3fb11482be09dabefb78ab0f074580a53478d6229a90ca9e07a13dfe1d2066cdac0aa66d23d7b20b4e7da762d14ca98ab6fe0b8');
INSERT INTO shadowlane.shadowlane_judgements VALUES (2, 'a474c821bfd1ec0b9c9d1560271232d2', '\x006563386666623932b69b3c35a76664f599e1573b7c4d681c06bbab8d13d4646febc78ea28d38e2cb3f45d71fff540e602b84b6dfeff1dbcebaf644b0f75dcd9f01c4b2bdcaa072d0148b713462686859de7203e871e1d4e1faa21d32ffe30069dcad89');
INSERT INTO shadowlane.shadowlane_processes VALUES ('versioned', '\x3031613263663132363737393533356335396465343834623361356365666538', '\x006563386666623932cf09f6347389e34bdf87902a8248fa13a04b4654d5dba535c02ca814ee5328ef80bb25eaf38181ec1365b0c5e7996a1c77d54706454cd33df2b1668504f85514fcedae5e9bcbb1053cc7d25409cb6a56cda27f95a6e47ca0fff1d475f0d49238342e6006eabfbc76b7f5e971b506c7f19875e26d86afa8d548846c6262b98fa6d040a1178be3e79a8f4b778924ab41358bfcc78b5524e0e51572a871ea3e827538265dd4db11677046f34b85e48d35fedcd68e66b7b7b837ac7b71a702c81405d4133c51065c932daceca36d23e0daa5f557113bc2acff7ea4bd9de33474e722f11774be64f09cfbffc538126e48da4c7f67fa92a38cf65bc42280c2e1ea4c9d34ea094c2b2d94abadeeda9974c40e4b4bfbb654eaa330f7024194a2a9f3980c9f0a8b7f91380514e8c19d405f4ce963bba46f8d93776da4611184ca69139f8caf396d4d4c18753ae0c10898c698a6ff124a34dec989eb2af00c60d5bb81801f8b4411a98db24a45e1069f1e13c5add5741429d3fb9f0adb0dd0f84175874680cf168d3c9717457f7168ff5d1c06b11832bc7d90ab600a337daa8d7048686dff62eb1482111b84c4cd88b47be3c23ee43c0c14930a9c756df5cc8f3e331502db242868f0e27a09c6183de70964735d6b82d09bd5697926b199ebcafdea63802003b3edf3a8f278ba81995e534cdad200c3968d8c0272df644dd9e3bfe98ef5943fb79dff2301ceb3ec8d2727cdda8c68781041d29c1daaf41c89c2fd8156d6a13eaefce5c9cb000ae9616863ccda454e3d9e6b3437b22eae8b8d803a07f536283cfd14fbd3ce18ec86a6ccf550836f4423dcd3ad70270f2b8f63e5f5ed8cd1347fd32831ef805d36c561949ab410a254b72993fe01f636aa2882674e5d699fd07341ff67e134');
INSERT INTO shadowlane.shadowlane_processes VALUES ('redacted', '\x7265646163746564', '\x006563386666623932b15a3ca9c52ff4889781259ce57f1cb77532f91ad5a6c19673086c4d596cf2dd42b1f817482617a4bf5b835b44f4dc92af89915b49413e2ca583582ff20e891a79a5e10530fb85cf3ca6a82ee9456c584f498bda88d2ce5184fcf1e3f279eab7ea3c90df0bddaa62a75cef4ae7cb3df995ff9b2337108658ea496b89a97323b3d9f41cce9acfaf21bc90f518ca6e319d1a462154547f3556b299a44030912184509b47f81538f30ea66397285354c1393d88d8923b0682f42779bd70a0595e293eb0502f7e3600542efe2e811eddaf5eae1e0011d65ffc3bd2200b3f9f75ec523f964993d5c7a7405ad433dc532b8adbce6782c1c67bcef8ec8da224953992d0c1fd0f376ee16f94ad78bfa453227c224c82d17d888c9487856ce335a40f37b0daf8d2926771df1ff82e6ef0472e36bfc4050e404209ea69566f8ffda3daa2d268c7ab15b9550d77501cbeab56b44539312f7b768d1b60ee46a46f69a28a10a4ddec4403dd13bba319434be28d9a8825c7bcb84afcd495788a44af2ab510133df6bb056c2998446401e12799b3cd156043785ca9ed860b0c6c13dbce476f221dd8bde191b0481a9db87c3cd53623b7fc6663cdc6dece8cfbf7f6cad41f7624b9202a0a79e1d954f1fff1565c1e15');
INSERT INTO shadowlane.shadowlane_processes VALUES ('watched', '\x3031613263663132383238356430356633646534366561323539386163366462', '\x006563386666623932d32d4f649939aa738be0e9a5aeebf86bbc8c6f0ebf9b83e81b4d8186afacf7c9fe0bfa0a28d728db4a2d8df3990c749dfc7305d4b0d964b27e836c7de6a88bbabf500759c680cec7fb246b813cb722e44e27d4f0990976b863215e909f3108e30713d8ff567169a2dedd1d3460240e96f764f433b5da650e9674585f21e7fc7b1de23d5c246337bed524517856116ec70841a17db6947c541e0d69cafa38d3601e54e007bb6107a3ab40a83eb8e0b35ca19a4dbb28fbfc0cda1cadcd65a85a1754b33b5cbae3756780217876e44ec9223484e6ff8a41a18c31fa650d890754493d90b28709fe30e98afe2a9b53edeeded46f7240f2cf7395b622eb16834e00c7859401d28d09a2fdd27230c9fd7bb0b78f301da7a9cdbeed906589882f25e9653adb0fb159461785ac7db9de7f68453ea35cff80bc688f257d770827541477b9cfc972eaa7ebd44603635074b0cfb1214353fa1edc2c7e5d32f25dd6774784562943a546687d810e946aa791067f7b32b0aee5a7fc41d7086621182860ed54aea2afd1bc0bda134662e0615b6efff3b9136b5b21c754c5f77e1a395139c1e5a9f28dcd79774ff3708852e127b2f8d00ae20c0726c39fc0d4bbbf110712058dba2908d4136b145a31d8cba9518fec7d5a1f0e562b0b441af22f4f65a482478440fd492b630ea62f3ec4e532d6cf0b0db56ddf2d63c2277dc7b6a5e5772615272661339c73bf5f5cf307df6be40099ef90f4f8c38d47f4cffccd6f656cf3a4b2ab4933c13a2f460f2a77daf56ab5dc320713c1e8a63bc43353436fc07240d7f58ea2a732c1c98ac92dcd7c8de32be584bba924639d6ee935d23f8d7babf21976479f2b4e8ef5c99eaefeb1dd1859825dc9e70c796d4b24f8765aa29e1f8f258d1a6dfb34b222d4f1a6edc3f74d09e87f4be4669916fcc6b950ca175f462897eacd612ab7ba3723e5974d48286c83e666d0f11b2bc8773213815ba4cbc218e60fb66943204ca27f6840debacef999bffc3e7a473bb258c5bd49');
INSERT INTO shadowlane.shadowlane_processes VALUES ('redacted', '\x3031613263663132366635366461343932353432663962336165373532313032', '\x00656338666662393227f4aa553fd93c8edd0f2c2871c42bf84836acd2ac44f19066db9e5d0055c0298207fbb58d76ea6e661808ea57d90a2d0ad60251a30b705078c838a6c030bde0ae0fdbc6afe993bc1afb6383d2dd2c19e3cb8f93d55118316710b184b3de7df5036ce76daf9eafbbe6b43c507316d00b881d7010b6ef8df5824829da60cb7e52a42a808b149afea4d0e3f67d40629323798a36bb64a8a026cc1f8c7295a24fde8c5debfa3966698e16518af0080a749b53e1808d42bbf353ab3d58508948b64ad6abd82514ec61fa227a99ba46faae9452f67710147eb66c57ee8c252a05b2be377df3d6645fc16f047444656dd4bf4bf3689d3a5aca1a5d2a41cd9cea3b5ca13e759e1793193e504f4a750e1fcc1ce08c1198eda495ca12e3a85bcd3734f6d2b99c8291823de9bf925957e9b2b8d2cc9294e15230892c18587d8e70a6fc0d6ea1b06e0ea4ff92ae01bd460f5671d34967474d3ced2037c75f9bbd81acd57d2300c8e16043de67ab6c9e2ef183b4f057472fe5641a417ee0179232db799c88b1cb9fecabb43250d4256ba9d00523f175fbbc285f9b0b1eef6fc282270d32da4b6471fb6e3ead9158d69ee04483f51c920a903a87b489a2cbc8636b830b494bd91bdaad631f866d24588dd265e683a9ef906b85c3410baaf8a4037a0e7430722852fb9d61dc2f1e6d7e1ce2e7b591e75e0c310fda5ff62f015a6418189db575a51cb85228b8831929817a7392dc0dabf21c65e50c3c03ce06431fb2ec40e5941d86fc679e3a3cdc3f1afac549cb8d218c7036fb231e1e92b55ffca89ed91f1cc4acab94781498d20dce7b662ddbb14edd1552724e442d55da4bbb751fa24bd75e78ebdb888591eb61af3977d4d14cd54c666918fab7ccb3dfa5a3740df86d9c3fb23aa985a1');
INSERT INTO shadowlane.shadowlane_processes VALUES ('asked', '\x3031613263663132376463383634636538666431346132653966306538356338', '\x006563386666623932fb48d643ba6b505b06a196b1f42b092316e0df52cb9950151f359ea1b46040369f8fd1ef448ceb34d812803dddda2a82f2f184064a8e44b231993e09542c8be339dd91906f5209aafe6c21b94779c8aaa220c3af676d49342f9cf19d7377533189716ff64a0ae280ee60b7c73760af827f2985abe5d3eb25f1c10d132b031d71af9161135dad18991ccb4eb617849560f09bcf06d7f356e0b4d6364b60d24da7ab7621f4a44f770081214fbdf1265f2a38b04f2ac332dae93f024a0aa11014edba01177b96e4572adce955c1b69ccb2975222b74f7fc5760e5737c32c73c37e8f5dd905da52cc4d6b7fd27a1b43b49e998f7db3ef9951737a7d9ef369100be0c968b559dc55a56b62b1a9d35524c292d0c983763a439cf4ea1ebee2093df9d4800cc44edcbe42c99c243841ae64b6973dc6747df10dc8d952924f3715461d3d15cca780aeb9e9e0b65f9cfd006fb63b04ff718a111a83871cfbf6fd79851c335c3671f81cf7e34fbe5eecce158b06ef4e30411749cc5ae8aa892ea06b50f78544890a833631b9dd24a24f4c2aecd93c193cb377cef61539f9cc3b15535d226216ca28eccb628dd794218c8aa7e6dc19b4378545f77e5d340bd5e5c31c091de3f39f8a957ba92c76d605a4ea8535ba325f78ec55f6474018829c1b62ea0a7ec45ce46f1a7e437d18932535eaa770abd1800fc0189c101ff00f2fab3a5ff301937d057adf8892dc510ebff51a14d61cca6ceb238bc3c3a19291c2c59eb911b07337c946d81db5c0bdce91728c376911060da2e79a9296dc54967cc6bada0199b108a47603625fceb82c533039ef4db032785c245fe42139a17f10880540758d840468009cb98a10629596dda203cde756c38073e5a27fce1bb7ccffae9b9d2386834c7cf45');
INSERT INTO shadowlane.shadowlane_processes VALUES ('watched', '\x3031613263663132656335623766396637633661633834363262623562366533', '\x006563386666623932906a851dc60bd0e5d6b0bbf4d26f9f2fa819dedabe6be6a5a80565ec92b5fdfaaab504105e24b5d55b6e120815b4f9b142ee5397fc26d59e4402f8ac7fbd948b9e94fe070bbc2d287f31fb14ae0fbd7ad30623b81533c84b854eddec1a9c3251498bbccf585dc53c16d9705074c71f0ca696274072a8ae284310acdfed801e245ae458abfe3d0975ad7377e9bebd3dcb46fc462e3f1ac22562c7d85eb377214839f3901cacaa259c855e8feadd07061446f9e3c8dd302752151087bd138db86f99f6770a1cbdadb4d247f382b79634793b6429cefc916efa2f3bad7728eec74ca8b852af48349a4992e1a24863e40d077c0bb0eb4d80888cbce69c42c157635410e2da619c07aa821665f6d5636345b6ef16abe5dfb35a2ce9f7088b2cb5c6906cb8172b194ff6501040b0ee07a6d66b391894ba8f67bc2925cf8f1d755698cd37811d77103d918a5bb24e8aa17ed0a332ba9d64265422c000bad3b3ac81d0a15f1b582844ab1ea9a0470da96a702fb89e592c8d9e780336d34606696b87761a2ef365401da3bbee4fc43ac2d711e793f20702bcd26cf5f1b08531a7d66f4c185c2d6ac90f15a19dbc84ccbbbc5d82364fa396d3ebe0483310e279126c991fb5f4f2b0142321ed73d46f23765c0da8d0b2a402f4c4a6041b22367d3ecff6a01052edde4c49a91848be22d6886dd3085276ac6e118a600ccb53b32dada1658e2bf704eccb16ef244addd751830bbb9d572c7c11ace8dc965443e9c0da1ad6c5371e06b83ec94a485a6fd2d8ded38a3ff92d511cd618ced86ece5d9416a681051d88efe31d22388049de73064baea4c81e28a3e6f553a943aa08b0b8ed2807f553f7957f0f20c85635ea6096e247455267105a051b84a50537774385f6142e621ac28265bddf7e08dd3ee6ea31587f5289444a8b48c2ffb868cc91316f8ee21e2524519b7cfe36c0ed0b5a6e7b2c04f5512badf2e03eba1c546256114aa32b19a60069d58811aafc15064502193230e5a8c621f8ed2e4dec6b84600c1d7c7e458108ea751770a0a4863cff218600b849ace228011429e19f2459857ee2cd2f26b5cc9a10fe7a2faa3e482e3d3adb0f874c27ee3459b6ac474b4d295042fe14cdbde584889b1e82576a304600d154c7feacb6ccb09263225ff888d03eed09cc621938560ca2f97c2de90b317910fd514160ec9b72f0ce6484ed5337042d051c5fddf5b5e443ca223beb0896be69b19eb3c995b0615d5d47b4eb5bd96826596d910b772c06efc75aabe0f7dcdc0e2fbe79f0ec1321606552975c6be4b5f696');
INSERT INTO shadowlane.shadowlane_rates VALUES ('watched', '\x006563386666623932eb1c91681b6cb4ad639998045ea2913ec0a238a9cfd1977605bb36017325c255f2a66910b5f99dd087e38ad71fbe52475872f27f678a2d5c6165592b03d942788a47f09c4318ad73438b6404a1e43875c4f8016daa5cb1bc797e02b43a91f32002586782132e8667a849d5f5b111');
INSERT INTO shadowlane.shadowlane_records VALUES (1, 'watched', '\x3031613263663132383339393030393736613131336533646162646632383930', 1798770426.526398, NULL, NULL, '\x00656338666662393285fa91412c83188058112c75aa07b9562d709716dad35495667df99c503e438cb0263e6b65375bd7d6d506c7d68174bc769987beebb327de659cbfb1906eabd6cada83104665880319a0e6e0428cffa03bd28afea5d9776f7915b42f169c6259d2aa57b3f57bde3734ceedabf0fb627a5eee4a401b8202577bf716742777b6e65a8401302c82c55daa1dc3c7d1fa13f9ba7c58060a3de62a55a85dc2abea869f1f505a3daf28a22c8ee5908007db58c72f917ae2ee3f332725e8dc73f210cdb011301d5815b08997ff0b25f4bde74df28ce36e8ae4f04be2bf787aba5e503a404a471ecb7f88f0ed445310cb4db8a5625d517bf4948f333f2373eb90930a13f5f7c21a711486b8552280afd0e93ff2eb999e57af10ceabf96eb9830db5651ee525080fce2b1265c78fd27cde051f7414d7ad8e033fcb4d9d2a63f40cc068804f2157b3444c43ab739fff9013f1d9f677f60535b1b066db526f0533b3f7f676b01de6c4e78d6d6232e1f2ac5c000575fd86d11df6f637c8ad12cff6b565d02d245ddc9722fd20749885c6eec513adcfe8617129e67d2aef7a6cce9ab59bdd6bc795391c1d4207626bdd497169b82cb1b538372af388fb9264624afcd327df7b956a054568ec3f99c421e424634e128bbc3525e3a16ecebf5e63d5acb2c57a7f69d6825d64572057a603f01b6b366ab8a1410b2366319b3ab6f29eda153124b565f10afa677cf61a1377f0deaccc10ea54552517');
INSERT INTO shadowlane.shadowlane_records VALUES (2, 'watched', '\x3031613263663132383339626137656631383339636564313939306334393864', 1798770426.526475, NULL, NULL, '\x0065633866666239325d626f1d5df753520cfa6fb9ab47c15e10a686d083a4ddbbb2b6b43cf41282fc8b47a969b2999d66984bc15a10b3335fe3e82138f1841710814a0739e78c7993a6b93d6ec9a1bbd993c7f0d75aa74d98e2d2a36c094df70a637e15b6110e0b0670d87536878ba57df5d3cbc8e7f65a1744b83f6c7e91095d34fa20b7fcbe55d6b6d9b8cbecce5d2f6fbac69b2e800bd6cc5748e768403944db909df4e1b25ff59f46db0dbc8aba3a05435599c8d19036563bf7f6932d0d83df189a76d5650548919f54cd458eedd41b77f9d8d7076300e575fca71f60b36fd51498190b7d3fb110624503bf4af3dcb29a0d9e6c9530210d4ce9f989795c439ca256ab6771b13914a3c1a87d34ea851153298d98d62f857d0feef3d40037ec006fe8618c87ba9ec604608efadfdd53f1ac2f32660ead47542cb569358b5c2f3ff4ae1009b91d9f9bf38ddf93f19f85c532851f9c8ce7d696879fab66c4197ab1ae855ccdc8692478d85207ddec6199beabb8d1f86c400875c9a1629ce41f71d69827279a0866c46b736d1343ffd9bffbe7c8b8369d0a87deb85d54e9dbb5055e041d909c3eaad5ffca9f785ae22cb8f63749e98911a3199ce0dfff8b44c67eaf3eff749f4a5e7249d1ed3bcae0b42fd4e108ef629848e4fb85c3d7769415d2c1bd0e001b01d3820c215e38072fb057854cbdcb98b6775620a38f8bed2d516c14ea933b486f8d2e6ad459c196947658b5df30ccda17bd873832d4d5bc');
INSERT INTO shadowlane.shadowlane_records VALUES (3, 'watched', '\x3031613263663132383361333136313534343866303631353263353138666266', 1798770426.526493, NULL, NULL, '\x006563386666623932a3282e3ebb44b96aab4087b95ab9c9cf88867fca3ae95e6f4ad50136fb7eac4b83dee24b5ae44ad95a7c4c99df74f2d9fe35fb5eebf5ba5cde26d826ef94ff433139664ce706b336fad59c8c1d75e88812870c850629ebc9fcf98f4fe032a02e677222be81f0c3387d1f36dccf96c8350e79bb2620e28f3863fe239bdaef3a0949dbd0611afbc3df64c70f20d6ca56f050075716c13cb07e4026f182df39b903cde9e96c0c41de2690c12b613f95696415962ce18cf626335b2113bfeb279bf001fdebf08fc22a697c0aea098ee8df186253e70c389df1e9c54cc53208fec5f7f4e4ad50c568f5abb80715f39f52b1268ca6fe7d6e9b49c0433cdb7fec295721e9916b4ab91a730dbb58a2e41b55c599f4b85dbf45c9952a52bf3f2893aa24552352b1c8b77679080037ded074d146ddfd9626d3641092b0c86c0d81a05aa32d91cc1f66ea89a1b1676a3bf3c0654c43502da7565f046a263aab2fd4cb6f89d2335eeb0da569442d82a2736994650a184a894960210ba60431eb00e47090816dbf83f75c541aeacf88e61e7c9898ed0e0565e7a791d21b76d7e455687eb83d025cb0e6807de753d3edc49bd9be8e27e23fda117bb746ebd7a32b71608fd5a17c43aa3dd828dbed5bbd7c9880258b47333c244af632025d3dfdad8b094e21d4cc32bd0c5eac0b1bb720777b43c587f643a34c3de509f1f6d988c9f18c6380d0a767038f5f1340ced92258b04743a71ab999f98349331bea78216ed7c0');
INSERT INTO shadowlane.shadowlane_records VALUES (4, 'watched', '\x3031613263663132383362373364323437343763636639626236353937383864', 1798770426.526506, NULL, NULL, '\x00656338666662393267bf407d6c3ff81aabf4d39cefa804070d09b633b7df99aebe659a6c03cd954ba47d0af6f0ec68539dd73f5e17acfd2d2f896e42b0b6e39f39b931a780ddc3bb4c96bb58d88b44caaa25c9646de74ddfb5b2f3262a99bb2a9db65edd007f6e42d378c724648b71fcfc22bdafaad591bb9edc8eeaae43638cc02e5766292525386690ca416067936b7dc02827e9b9e95f0233a1a56c27662639006bb5184db8391ea37358777da2c3830565f36013615ce089a2d0cdcdf64a395efd7586a91cfdf1c154862de67e79e570999c6ab93d4659569472e99c4bcb0814804d8130e4853bbb84f429d73adc27f5e642e47a657f62f8d693b597eaaa0b796ce99ab79369cdbfd525aabf29395f46f27cbc6aadb23a26ab5f26a1d4286bdc4355edb4d224dccc958f003b2df383160ef169a882f8a4fdaf82685b02861afadf39ba5dd596272756a3d436cc2f7987fda1349dbe999f77f8af5e0215453eaafa49a8c87267b5e2384e200162bf34935f13eaf5be4db55e44dad658e114ba310558b6a400b645720d2a6fceb942ced525aa7bf88d8c3ffc4a31e8217b74e63ea8642be8ef50b47872302f3c58e3a68063a9cf6f0960915061a31bdbead28b14e3b664fd958502200d131085afb815a94606a965d46ae447b518a7bd4b7255d49bda51a2af57f75316c4ef557e2e6f731750e8526f4f44897a6a0b42708122cf95ac7a7792513cc1c61cd267463d267a8797c787d88bbf2737b519c5020a61f7ae');
INSERT INTO shadowlane.shadowlane_records VALUES (5, 'watched', '\x3031613263663132383362653230633662633738393535353334656536333236', 1798770426.526519, NULL, NULL, '\x0065633866666239323a09720e5796e1e91f95dbe9e16b30bf4330335c18c0c64e6bc85dd6145342e508cf0fa4f294641cae430d15051d8624b10488cb4738d01161d5d719deb223866628e2b5a4d5e32e1e3c74cf57ee36e4d60a3a88bca6c9b45bffab4241942fab6b0a2d07ae993f5fba05f79b29b0182351ff2b5ec4a79193b4c079f5ba723ec3de15432aaa873fc8f084c7f28e74acc079fdcd7e8cae096682aa77b6d313a5e23e61388115a9d09704f6d83e13c4cf6ddebfbf60d24ee2d2f77262889665a61608fa02d1355a68665ded31b09ed93f3ab00b86dcb05467293f72482437baafe5d7826dd71081258158b919e59de601dee9b7ff362c60358dc492d225b27000597ff9bbcb74e692831bfbbaf05f72983571eb589a7d4f81a4e970b53be7e9b5b5185838b5eeb7ccffcd46f28f7cd7504b9d4e21e7c9b360d3a11aa533f07a0eefeb33a1535830729667646fd4f37668f22ab80ea914737312d4dc0c4aa80619ac8505bc09f2802db4155dc1cf9143f60265303292ac9524096a23a1f4cfa1c66635fc581cf08d63681db7fb1b959ad6fcafa9f081ee9f564ae4e97db5daab0b8b84db0772bd904d87820685e7388adbf0465f07ee27f1542111b5a1833f1c686abd5c1afbccd7d9061d3e3c06faefe338e719fd3a13c7708f6bee902ef8405dde3f391b82d34626e46cde70dc2ddce97b411fd837e5254e43ec7725650b6ba1bbb1e6156c93f266dd7dad7f9a15128cd8c7c3eb943f5a70b7a7531d');
INSERT INTO shadowlane.shadowlane_records VALUES (6, 'watched', '\x3031613263663132383363373565396365356362306133626565353131343035', 1798770426.526533, NULL, NULL, '\x0065633866666239320ac9f016192c0d5fcf27c0ab0af598f71547b90742f271a75275e8265d97191c3e95f48598601cc4f3741188b96ce676391c299d69b1164ef78344b37722cdae89184c3c1c3fef4ac70d3ea45f97df13b247261fb2a0726031c8537611c1746b80ea9c66c3a7f2c27e75a6b9e9cc9a382d4b17286690b1705d4b941c1ab9f09d396d703e14e2d29790d7dcc1073c1940b049a5c53204f19656b5bced1c550d85a64f6bd90dd6758a535329566b944ee77c028405653dc32e7a9518dcffbaf6716a70d46a500c9825c09f12f4e62a98bbc4c91dc305994c49bd636d9cd7d49ad2b81dc4b665d35f299d5c8125944003bf2c360c1d7b2d22fc350348e84bd24dbe6eb456e7b2a0d4e25af2ffe0911dfa9e69f0cce1dd83826af7aef7cf400300b4cb8de889c060baaf7a6564267537da19761ddea92f00240bfaa8726c819bbc59123158ad825a2846ed24f0f0dac87ba6ac6884fd62db4e1da115eff8f31c3198b272bf817fd77ce99c82f649acf4206ca5aff99649af990df5416dfe65c20e20f0e9725b301a2962db82b547c361ceb9dd6b72633d06f43ab694f9f25b197a25b5bf3382e246abf6481830f57bb242a143c4048cf071288131f0e66be29a8c7ed67bc231a4b4d633bcaa1615b1086720a121016812a6e7a8295c0deff1505cdcfd66067c3a6c98972dfbf4601d3cae79d2849a72061667e56d26c32330b02e4674cd72c04e08e10c76e3f5086fa06d8503c98a17477f9f3ba9c44f59');
INSERT INTO shadowlane.shadowlane_records VALUES (7, 'watched', '\x3031613263663132383363666461303634636231623662393230333539343334', 1798770426.526546, NULL, NULL, '\x0065633866666239321faad3b8cd1d9a326ac6c5562b3114fc54c97250a64ea6caa1458b9e00dd6ce46d82d1254944d0983856315ffe56ee15cf6c27ec224f500d7be4995a80dce79782ff6893ed9033affb855613b3fcf0e349410196687a864741fd662772a7378662aeee15cfc6adde6c8c0a2056a750a7bc3bae633fae92c82a9487f83f271b30d7c5843810af25a481ee3e819767f8942d5b6e5eaa6a4fde297a0d9b99797ec21a3d81f28bcadcaebefe3c8c979c22e239beaba4f5ca187dcc8cca3ad5dae190fe5e8dee180fa8fd966d0a2fa094ca621664d26a2bd815a4665e6e3ef02889c674fbb6da989cdcc8c8e74bbefcad0ee42b211bebf80a32148e766209e9fde04965594fce1dedae00c12eb962326eceea60755e37ff2bde4a1ea8811d56c526b945038d60007f9a3b3904358c543329e9a50955f212886d89a228601308fa97e620675a79ec35abff141120f23e63be542b24d5b9db29595fb82a87277aa26672c083dc96b25546254288fe4af782cc5a79b11dbdbbb60b941d4abdd3c0eee5358d3bc5e4f07b45e7f15bb27f5f6361a7d989ff154543d7b8a335bd296eba37663133c5db73dbb5f810e7c43522214420b42b8b499b0218d670e0413d7adec2f4572b597649046034b323323700c87b7297d598947777064f5baed0be8e1d8649893ef00e0b9331122bedd2e6b7df0c24c49859d07590c9e77ac7bdb3ca73fa9a626d06dd3af793a5a39b5fe7e47372b77db5a26c660f9a1ad0e26140');
INSERT INTO shadowlane.shadowlane_records VALUES (8, 'watched', '\x3031613263663132383364366330653533633133343230386164663566666134', 1798770426.526557, NULL, NULL, '\x006563386666623932359f738015372cdea3c5d499f4fe73ecde5120b6bbbdfbf2c61b42ab84cda0b440718c282364a22481618ecaedec9e27a5900fe77753aec98bccffe05065933d6d77c430f9116ec7ac0a7894bcf067b1f3fb1c05485809349abd346d1913e4933736f8a44f131e0d3eaa7a91b39da0027263960cd7d3bb8a1bd994458a82183d057bad69dc7402b8f14026186a117491bdc338055a442f18cbccf64e1a55f6da58a12d8e94d1cb636d7bf4d18237bcbfee9e897f5ce3000f6c1fcb456c4d7c2abbec249a001187f0434a5389f1824cb1ea2e273bdb73c71f625e7c2569e072867d6f17ad85030eb537d6a9e54d73aa305dcae924b42da36ec18bb725a4e151490c453b4945bd4ccd147921dc328238236a1113174084030a31fd2c02370731da22b5628a5ee529e072eb2756a7e6c9e8351546e52b8cae5fa1c3de47aa18f698e13d4c8334806f3e2eaeefc8810cb1acd5aef95206eabe6c41a1c024c1975a409e3865d02a4b5144101a46d93a847ddcad8f21d07b8b1ece7cd9ff307c89ed1e853b8d905e00281b1752e2d451cf879564aa333b4ab8b5480ac93c0e8a82496d934324ec56a44d7f9e935204d75a8eb2ddfee8a8eedfc389aeeb6318828ea3f7d14b72741a94d08f01b3289c4edb4062a280f0ee3b505fe6f893c7f1cf43ae621ee881b784c5757a18555aaa0735de12c1593d3170b3263a47bdfa4ee8525055d9553cb1b558ec72b8e793b7eb262283b44fe902b763e8a9732004');
INSERT INTO shadowlane.shadowlane_records VALUES (9, 'watched', '\x3031613263663132656366663363343230656434323537666437646339666261', 1798770453.606847, NULL, NULL, '\x006563386666623932e7c422c5bdd5b880bbe573b918e1358e95ad2f9fb876800d606cc2b16d28679d6f423a09b37f3c419efa41a7f8dc2343ec4d137f91a26c772199f6831800743400b6b9612feef40955609b7e50cc94161bc369d6a7b52427b96d2a1bf129f1d1d57edd7bc881e3841b485c07c4e32dd0f4f01394a2b23c4bde335a71be9821236ea9615729de601255bd9a0489cdcb4078a24e24e9fd60736e448f6876682180f06a1ad5a1e4fd9585620c8193b5de9fde7fd097da8f520ad419758eacc6484544c4df0f9ac03cc7111c33d51697458131ae61f85c5bf6754234307a470e8e75af678be90ecca1c75e366d626acadcc9a600f820d8299ef787b8a13343b10ae7d782839e5ce59757934f7801a73ca19b9a679f126f330bebaf30618cd29f5329e0dfcaaa57aecbe62ec238b85cd926db9244f32202fabbc7e01c2fff917f9d2a309d3726b6fc2e4e7cd5bda7e6524378c9a5976ce6065b207d71cfe32d27f62069b74a536257a813b2056b9ce8618ca95bb9840813d4e2966d355f640d337a8309975f7242a13ea62a23676fed9885081356754b');
INSERT INTO shadowlane.shadowlane_scores VALUES (1, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x006563386666623932b0c3b4c313202b731bad07eb01ef2cb06a34955283cf7ce27b8e93eaa01e73e894c5ddb502615a4fd6a2adff1cf808e0e067e9606822adc4f2a09a70d8b61ae38507aaf0cd6df2b81333012f157471fe862cc926a7c69748859ea87bff87befed31500d1d62d1f0d8dc0b0277a530cd94b1a41f685');
INSERT INTO shadowlane.shadowlane_scores VALUES (2, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x0065633866666239326efbdc3a5404656adcaf4006ce1e1fd57b9d3bc3b6f7663964cfd602e9046b60e833338574ef76924e32be884244f1e7faa846aa0bac5841beffc30fe7e6f1a4cf86ed7240be5362428117333d4b5df10aa8b9558fcc4a07d91227feb0cc0081cc74d9b28e94b28a79938b562adc195b522a5c1df5');
INSERT INTO shadowlane.shadowlane_scores VALUES (3, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x006563386666623932f0a33125c8d83db472c8f6536cad4d69ca5930f9c83cc12244b4d6c988fdbdd56d360cb590bdd75e69f3946e80142898fa993d3cf2809e98695adaac77710207520fa74f0b234e45e83ca1');
INSERT INTO shadowlane.shadowlane_scores VALUES (4, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x006563386666623932d06533dfdc7cd498b1b13d68371f61bfc10bcc40ae4863199d60b4b067ccef2aff3cd0957354f9cae5a49f6b2993bd838b4c4073281fab2c690e1d7e8a1f96fd850ace68744b95859737a8');
INSERT INTO shadowlane.shadowlane_scores VALUES (5, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x006563386666623932afbe8fb63e6495a362ec8080ea3a51c8fa94fcdcf3ca10f7c9283eda6af1801be58644fb73c109ececb77e99585dfd6ff6a0fe84993b71436b61b9a451cccb75cef8795471383687eb7915');
INSERT INTO shadowlane.shadowlane_scores VALUES (6, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x006563386666623932086f6b1bbf049b991fd64738707bb7bc017013f76bfdd72b17c89b7133229d3055b11af3be48ca078aa80a73caba763d9cd96e1a101315a317a9b6d262883c694b4ab252c263569a0c8e44');
INSERT INTO shadowlane.shadowlane_scores VALUES (7, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x0065633866666239324f0adc8634a188292e1c85bd2043e7cd9545f37c67acf801fd854b9cbecf0670a3947775adb96ac3b2444bd1180382cd997e36abc3c29d13fd7e00c15ebdd99007c7643d089ad6360c24f4');
INSERT INTO shadowlane.shadowlane_scores VALUES (8, '\x70616972776973652f313a686f7573652d6a75646765403132372e302e302e31', '\x0065633866666239321b940626eec96e1744edf479fd7c4a5dbeaf49d17d1e066618516a70159f5d8d0b437d2c002de4fa8b61f24da8d3e1a55a5f5060eb17a74b0879402922954b5147327e092c05003723ffcd');
INSERT INTO shadowlane.shadowlane_scores VALUES (1, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932e941632d654dcc2d544b05d656971a9638c8412958348853d0cccdc009db8b1d84e672e7a6c8db5ef3d16f2dd04a472ae61ec215dd48890d7f49bf5e47b5590a9e25996f1c5ac8fc2521');
INSERT INTO shadowlane.shadowlane_scores VALUES (2, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932781b9f45473f953cdd1210dc347413bd0b4de1404fe538e7ab3cdae5d79edf940ce13df398d689b5d3fcceeb5dd84d6473ac2671f6185565d3733712c1eb0fa347de68411e02157e0dc9');
INSERT INTO shadowlane.shadowlane_scores VALUES (3, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932fac0b6f5dab98edd26d73f8adc04880eceaf371f195b00ff699761f06fb35c9e3625a42433d33ef810406e8011d748de8b8f3f74f159f7c98bf8b01dbeaf97bb8061ddc5fc8c0db9fd0d68e9fd7263');
INSERT INTO shadowlane.shadowlane_scores VALUES (4, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932307cb48edf0ad0aad661766fb5146d3d3c63900ea92b3642bcf4221cd95bb627f02078a7d30056845e952fee45ac65332b548aa7087bfcb84d5e364ce935b7d2900b2b644f4fc082f60884f96b92ed');
INSERT INTO shadowlane.shadowlane_scores VALUES (5, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932b8ee7a18556447da2e7cc3dbc755cacb3163e3cc21489942d8e5400e98ef75fcfce018cc3477ba2d0f9c4df06fadf3f8b73133c01160769c3fc847dc58b3353881070b09922b1068bfdb8ee0002d6b');
INSERT INTO shadowlane.shadowlane_scores VALUES (6, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x00656338666662393200984fca7086ca0636f85b4a266470cbd8c3c4ec08b1c0a161df70a1b607865d7558a5cece4ecc64fb1dbf2612bb483d2a1efd1fce839187d84bbd51a484d1ed4008810b5d35ea7ec2fcb02c83203e');
INSERT INTO shadowlane.shadowlane_scores VALUES (7, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932b5ad39958c1e0971405887c75da8107f6ff202226fd2e13a82218f353a0542a203314764d6803d0525ff7bf11be8d1960d8d55c48dc41002fb4531ae1560283dd9df6d35e279c734ec4cc072aa6484');
INSERT INTO shadowlane.shadowlane_scores VALUES (8, '\x7275627269632f313a686f7573652d6a75646765403132372e302e302e312b706f6c697465233163346465333962', '\x006563386666623932d885be1e1548ad36cb8fa50b15850a8a6b6cfe0c71ecb2cb8771bbdb2f791d94fbdbaf9715c7fb46cf69e03a14737932ba62b22625925995229b4192145d719d08c43dbd6ff180597598f14647ac04');
INSERT INTO shadowlane.shadowlane_watch VALUES ('watched', 'sending events for output', '\x006563386666623932ae98a93c049e714ca188fc2cbd21c6100c83e818284eada9c6e3a965be9cca929d01310794a5053c96ef9dc390f83589f87bbbdcb0349883e2d52aa31aef8c2597b5f128d0b0f06e12eaa8b84e060365312f38e96ae332d1f3fe86bf251d41a820806a60002e00041bb22dbf6aec07f4753b7a08d1cfb079f6e51a9f1c2d73cd');
INSERT INTO shadowlane.shadowlane_watch VALUES ('watched', 'spend', '\x006563386666623932cc5289c65db59646e2f7c302e417a134f221da1a02964bdea98b94c8698a0f69423d1378a7805bd417152b8969c89dbc64070cdbe82e9c82d63b899d70ccd98c7c0da242');
INSERT INTO shadowlane.shadowlane_watch VALUES ('watched', 'ledgers at pause', '\x00656338666662393290943f3d05964fa5143ae0eb6c13b1233197fd62891d729ec564a5b992ec5ef637fcafe3592a5134a53b601c312995ae2a131951f8785b4961810a7e35b4ebb12ba6ced682a8576e646ba32dd45a90b4dee55f64d8c900b0f3d90cb95c0274ae3bff391b87907a55a82518a8b1df0818e917b778d55f86b2f240905d8585f701eab67ecdd22e416f77a02b4c880816824ced784d8b6513bdf81971d75918fd0ba34bda96de9b848eab1c2718ebc9f30b1b15091e078d8317cd8a9f301937aca50d9dc53239c89dbd88bec4bec1f01f9c537a936641994b470c71e96b30edbc1a1ee4bcbdf1a11db6f3c334f3fd65e511c2685a8f580e45897e69daa76f872b0db1335c7109a8868f8f7d5e4f139959b461a55138c8');
INSERT INTO shadowlane.shadowlane_watch VALUES ('watched', 'pauses', '\x0065633866666239323bf5029612948e30ea002e5649b398056bea6bdded672a02dc0d48b551b53edbf6440d5cc6732b3853ece0b670e8ed457cfb2d7bb9a45d23b2c3ba1c04f5e9247cbfe756833cd3af039070c6');
INSERT INTO shadowlane.shadowlane_watch VALUES ('watched', 'round', '\x00656338666662393236ada2c70e658995f977028a1fca420e6ef144bd2357d8a8a9546dde855921e5d5ca4b52d8af7a93e5aad58a7f66fbec49f78a674ca9cb2ad5172d7bfd6c006e4ca8cc4d470a6f36d3d62959199d9a83981b39ba2b6c931a0751b62160a6a0eba582cb371ded00b207fb0adac2690c9d0b390ddeb30bc7055d3e6f0647a56d87');
INSERT INTO shadowlane.shadowlane_watch VALUES ('watched', 'events for output', '\x006563386666623932e9904c00684714737b8dfc51cc8f4c7eef92f13f5b7365e8177b0e7a926533209170c04e91f8a42b104a324696bd249db3add3ee16699de591602bce7fea1b60480d53d2b9018777adb43967561120142b0708e4247b6d18ee35f64a7dd2b1a672f2d9576f45fddd6753d6a2cbb8e7f1fb98013494a0a5d508a6866d94fb176ac0629f54b330ff970889a71f248b15a18ae191f6d98954e7baeadf94e499f1b16264d59cb8ddfadd2d183f8c1f3f7fdfe6821f20a03c3973cb2bdd2c1a9ea4314aa72d40dce25b1cdf716f06014ed43aaa1a6144d94402ad8385f038865de48f9508cbf111b28798bab15096a53e9a1d3d372cdb4a43f059011d8c67c016df0476f1af0b898441122ed98efc1612dc5fff24510635ceac66e33c5c183fb9adc0cfdc8b0d99d3782209007f89cee8d00f0269b01aeac8b89b1dc1c0fc4268f345393d3202191028c29e9d8aeb123810ba3ea398c0f58cd6c6c081492dc79d3283ec462688ce660a858e9f41d793b923ce92a6a166574131f28c5d2686f10b255b14a8e14f62e422957a8780fb855f236f6a6f92df61a940070ab164284cd9d5847d2dfcbe3a9ae1a995725da136ad94f825af3c811c4bfe684330300989ca7db9efb87071b5646ba6c36ba71e7d6f9dce1958a03d73ad1bb01fd3404ecffe71a5d4d1d68ba0504ed3604c0b66a071d805b205dd1ecc163ea661a1b280b7ba22a910490a80162f0650c8e94dec0df738c4ae28bb599be107f6891a280ac1f2402ac3966e64c13193ce3a658adbefc4bfab1436ee6a51a68968fa265df1cec10e01c69e0d881836b358c01d832dc0b2553da970f2a7ed52e92db33d79dc9f3aec7d5d000c28e7284aa5cc58b4777936e561e1a2d87034c151dd872d0d5afb902f60e78f6f61314aa7fa1c6e49cf311c413dd99357bc868d0612173a7393bb36fca971c02c5a2630bdc69774c6904be764fd513a72e41620a734e0a5a3c975019fbaf0303b5a63a4026f7013e2bf362d6cb823f58aeafd48563ca9008b9d5b782fd7115f231ccb7db5b93420c2d57ee46b82d7674634dfecbd09d0e158cb63d1b4f1a7e47344434ad11028c28052f41d8c4c917b074bd2124b70a46c5976882e3a0d016582129d590062cc3c235bbe440116ac0f3fa06b78dc68877533cfb7d897ba594cde2a5b87e81f9311e51c7edc0f8c2a058656166afb8bb1981de64093f91c3c3559bb388b5af944062183dbd1fa3ad3728b58a7bee842e98cf811b128f61c0dc2da90778b09e69bce5830d2e02a63e7bb3d8526306171');
SELECT pg_catalog.setval('shadowlane.procrastinate_events_id_seq', 6, true);
SELECT pg_catalog.setval('shadowlane.procrastinate_jobs_id_seq', 6, true);
SELECT pg_catalog.setval('shadowlane.procrastinate_periodic_defers_id_seq', 1, false);
SELECT pg_catalog.setval('shadowlane.procrastinate_workers_id_seq', 1, false);
SELECT pg_catalog.setval('shadowlane.shadowlane_records_key_seq', 9, true);
ALTER TABLE ONLY shadowlane.procrastinate_events
    ADD CONSTRAINT procrastinate_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_unique UNIQUE (task_name, periodic_id, defer_timestamp);
ALTER TABLE ONLY shadowlane.procrastinate_workers
    ADD CONSTRAINT procrastinate_workers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shadowlane.shadowlane_annotations
    ADD CONSTRAINT shadowlane_annotations_pkey PRIMARY KEY (key, kind, "position");
ALTER TABLE ONLY shadowlane.shadowlane_bodies
    ADD CONSTRAINT shadowlane_bodies_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shadowlane.shadowlane_changes
    ADD CONSTRAINT shadowlane_changes_pkey PRIMARY KEY (experiment, part, chunk);
ALTER TABLE ONLY shadowlane.shadowlane_experiments
    ADD CONSTRAINT shadowlane_experiments_pkey PRIMARY KEY (name);
ALTER TABLE ONLY shadowlane.shadowlane_forgotten
    ADD CONSTRAINT shadowlane_forgotten_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY shadowlane.shadowlane_job_ends
    ADD CONSTRAINT shadowlane_job_ends_pkey PRIMARY KEY (experiment, process, how);
ALTER TABLE ONLY shadowlane.shadowlane_jobs
    ADD CONSTRAINT shadowlane_jobs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shadowlane.shadowlane_judgements
    ADD CONSTRAINT shadowlane_judgements_pkey PRIMARY KEY (key, digest);
ALTER TABLE ONLY shadowlane.shadowlane_processes
    ADD CONSTRAINT shadowlane_processes_pkey PRIMARY KEY (experiment, id);
ALTER TABLE ONLY shadowlane.shadowlane_rates
    ADD CONSTRAINT shadowlane_rates_pkey PRIMARY KEY (experiment);
ALTER TABLE ONLY shadowlane.shadowlane_records
    ADD CONSTRAINT shadowlane_records_experiment_id_key UNIQUE (experiment, id);
ALTER TABLE ONLY shadowlane.shadowlane_records
    ADD CONSTRAINT shadowlane_records_pkey PRIMARY KEY (key);
ALTER TABLE ONLY shadowlane.shadowlane_scores
    ADD CONSTRAINT shadowlane_scores_pkey PRIMARY KEY (key, judge);
ALTER TABLE ONLY shadowlane.shadowlane_spend
    ADD CONSTRAINT shadowlane_spend_pkey PRIMARY KEY (experiment, day, process);
ALTER TABLE ONLY shadowlane.shadowlane_watch
    ADD CONSTRAINT shadowlane_watch_pkey PRIMARY KEY (experiment, name);
CREATE INDEX idx_procrastinate_jobs_worker_not_null ON shadowlane.procrastinate_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::shadowlane.procrastinate_job_status));
CREATE INDEX idx_procrastinate_workers_last_heartbeat ON shadowlane.procrastinate_workers USING btree (last_heartbeat);
CREATE INDEX ix_shadowlane_jobs_queue ON shadowlane.shadowlane_jobs USING btree (queue);
CREATE INDEX ix_shadowlane_judgements_digest ON shadowlane.shadowlane_judgements USING btree (digest);
CREATE INDEX procrastinate_events_job_id_fkey_v1 ON shadowlane.procrastinate_events USING btree (job_id);
CREATE INDEX procrastinate_jobs_id_lock_idx_v1 ON shadowlane.procrastinate_jobs USING btree (id, lock) WHERE (status = ANY (ARRAY['todo'::shadowlane.procrastinate_job_status, 'doing'::shadowlane.procrastinate_job_status]));
CREATE UNIQUE INDEX procrastinate_jobs_lock_idx_v1 ON shadowlane.procrastinate_jobs USING btree (lock) WHERE (status = 'doing'::shadowlane.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_priority_idx_v1 ON shadowlane.procrastinate_jobs USING btree (priority DESC, id) WHERE (status = 'todo'::shadowlane.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_queue_name_idx_v1 ON shadowlane.procrastinate_jobs USING btree (queue_name);
CREATE UNIQUE INDEX procrastinate_jobs_queueing_lock_idx_v1 ON shadowlane.procrastinate_jobs USING btree (queueing_lock) WHERE (status = 'todo'::shadowlane.procrastinate_job_status);
CREATE INDEX procrastinate_periodic_defers_job_id_fkey_v1 ON shadowlane.procrastinate_periodic_defers USING btree (job_id);
CREATE INDEX shadowlane_annotations_in_order ON shadowlane.shadowlane_annotations USING btree (experiment, kind, key, "position");
CREATE INDEX shadowlane_records_by_age ON shadowlane.shadowlane_records USING btree (experiment, "time");
CREATE INDEX shadowlane_records_by_request ON shadowlane.shadowlane_records USING btree (experiment, request_id) WHERE (request_id IS NOT NULL);
CREATE INDEX shadowlane_records_by_subject ON shadowlane.shadowlane_records USING btree (subject) WHERE (subject IS NOT NULL);
CREATE INDEX shadowlane_records_in_order ON shadowlane.shadowlane_records USING btree (experiment, key);
CREATE TRIGGER procrastinate_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::shadowlane.procrastinate_job_status))) EXECUTE FUNCTION shadowlane.procrastinate_notify_queue_abort_job_v1();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::shadowlane.procrastinate_job_status)) EXECUTE FUNCTION shadowlane.procrastinate_notify_queue_job_inserted_v1();
CREATE TRIGGER procrastinate_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION shadowlane.procrastinate_trigger_abort_requested_events_procedure_v1();
CREATE TRIGGER procrastinate_trigger_delete_jobs_v1 BEFORE DELETE ON shadowlane.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION shadowlane.procrastinate_unlink_periodic_defers_v1();
CREATE TRIGGER procrastinate_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::shadowlane.procrastinate_job_status))) EXECUTE FUNCTION shadowlane.procrastinate_trigger_function_scheduled_events_v1();
CREATE TRIGGER procrastinate_trigger_status_events_insert_v1 AFTER INSERT ON shadowlane.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::shadowlane.procrastinate_job_status)) EXECUTE FUNCTION shadowlane.procrastinate_trigger_function_status_events_insert_v1();
CREATE TRIGGER procrastinate_trigger_status_events_update_v1 AFTER UPDATE OF status ON shadowlane.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION shadowlane.procrastinate_trigger_function_status_events_update_v1();
ALTER TABLE ONLY shadowlane.procrastinate_events
    ADD CONSTRAINT procrastinate_events_job_id_fkey FOREIGN KEY (job_id) REFERENCES shadowlane.procrastinate_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_worker_id_fkey FOREIGN KEY (worker_id) REFERENCES shadowlane.procrastinate_workers(id) ON DELETE SET NULL;
ALTER TABLE ONLY shadowlane.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_job_id_fkey FOREIGN KEY (job_id) REFERENCES shadowlane.procrastinate_jobs(id);
ALTER TABLE ONLY shadowlane.shadowlane_annotations
    ADD CONSTRAINT shadowlane_annotations_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.shadowlane_bodies
    ADD CONSTRAINT shadowlane_bodies_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.shadowlane_judgements
    ADD CONSTRAINT shadowlane_judgements_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
ALTER TABLE ONLY shadowlane.shadowlane_processes
    ADD CONSTRAINT shadowlane_processes_experiment_fkey FOREIGN KEY (experiment) REFERENCES shadowlane.shadowlane_experiments(name);
ALTER TABLE ONLY shadowlane.shadowlane_records
    ADD CONSTRAINT shadowlane_records_experiment_fkey FOREIGN KEY (experiment) REFERENCES shadowlane.shadowlane_experiments(name);
ALTER TABLE ONLY shadowlane.shadowlane_scores
    ADD CONSTRAINT shadowlane_scores_key_fkey FOREIGN KEY (key) REFERENCES shadowlane.shadowlane_records(key) ON DELETE CASCADE;
